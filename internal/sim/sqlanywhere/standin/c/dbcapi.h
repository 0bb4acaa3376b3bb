/* The stand-in for libdbcapi_r.so: versions 1 and 2 of SQL Anywhere's C interface. Where the interface promises
 * nothing, this gives as little as it can, so that a caller who relies on more fails here too. */
#ifndef DBCAPI_H
#define DBCAPI_H

#include "link.h"

#define API __attribute__((visibility("default")))

enum { T_INVALID, T_BINARY, T_STRING, T_DOUBLE, T_I64, T_U64, T_I32, T_U32, T_I16, T_U16, T_I8, T_U8 };
enum { DIRECTION_INPUT = 1 };

struct data_value {
	char *buffer;
	size_t buffer_size;
	size_t *length;
	int32_t type;
	int32_t *is_null;
};

struct bind_param {
	int32_t direction;
	struct data_value value;
	char *name;
};

struct column_info {
	char *name;
	int32_t type, native_type;
	uint16_t precision, scale;
	size_t max_size;
	int32_t nullable;
};

struct data_info {
	int32_t type, is_null;
	size_t data_size;
};

_Static_assert(sizeof(struct data_value) == 40 && offsetof(struct data_value, is_null) == 32, "data_value");
_Static_assert(sizeof(struct bind_param) == 56 && offsetof(struct bind_param, name) == 48, "bind_param");
_Static_assert(sizeof(struct column_info) == 40 && offsetof(struct column_info, max_size) == 24, "column_info");

struct context;

struct connection {
	struct link link;
	unsigned logins; /* a statement does not outlive the login that prepared it */
};

struct statement;

API struct context *sqlany_init_ex(const char *application, uint32_t version, uint32_t *newest);
API void sqlany_fini_ex(struct context *);
API struct connection *sqlany_new_connection_ex(struct context *);
API int32_t sqlany_init(const char *application, uint32_t version, uint32_t *newest);
API void sqlany_fini(void);
API struct connection *sqlany_new_connection(void);
API void sqlany_free_connection(struct connection *);
API int32_t sqlany_connect(struct connection *, const char *connection_string);
API int32_t sqlany_disconnect(struct connection *);
API int32_t sqlany_execute_immediate(struct connection *, const char *sql);
API int32_t sqlany_commit(struct connection *);
API int32_t sqlany_rollback(struct connection *);
API void sqlany_cancel(struct connection *);
API int32_t sqlany_error(struct connection *, char *buffer, size_t size);
API size_t sqlany_sqlstate(struct connection *, char *buffer, size_t size);
API void sqlany_clear_error(struct connection *);

API struct statement *sqlany_prepare(struct connection *, const char *sql);
API struct statement *sqlany_execute_direct(struct connection *, const char *sql);
API int32_t sqlany_num_params(struct statement *);
API int32_t sqlany_describe_bind_param(struct statement *, uint32_t index, struct bind_param *);
API int32_t sqlany_bind_param(struct statement *, uint32_t index, const struct bind_param *);
API int32_t sqlany_send_param_data(struct statement *, uint32_t index, const char *bytes, size_t size);
API int32_t sqlany_execute(struct statement *);
API int32_t sqlany_affected_rows(struct statement *);
API int32_t sqlany_reset(struct statement *);
API void sqlany_free_stmt(struct statement *);
API int32_t sqlany_num_cols(struct statement *);
API int32_t sqlany_get_column_info(struct statement *, uint32_t index, struct column_info *);
API int32_t sqlany_fetch_next(struct statement *);
API int32_t sqlany_get_column(struct statement *, uint32_t index, struct data_value *);
API int32_t sqlany_get_data_info(struct statement *, uint32_t index, struct data_info *);
API int32_t sqlany_get_data(struct statement *, uint32_t index, size_t offset, void *buffer, size_t size);
API int32_t sqlany_get_next_result(struct statement *);

#endif
