#include <stdlib.h>
#include <string.h>

#include "dbcapi.h"

/* Fills whatever a caller has no right to read. It is not NUL. */
enum { POISON = 0xa5 };

/* The bytes of each numeric type. */
static const size_t widths[T_U8 + 1] = {
	[T_DOUBLE] = 8, [T_I64] = 8, [T_U64] = 8, [T_I32] = 4, [T_U32] = 4, [T_I16] = 2, [T_U16] = 2, [T_I8] = 1, [T_U8] = 1,
};

struct param {
	int32_t described;
	bool bound, sent;
	struct data_value value; /* points into the caller's memory, which is read only by execute */
	struct buffer data;      /* from send_param_data */
};

struct column {
	struct column_info info;
	/* The current row's cell. */
	int32_t type, is_null;
	size_t length, offset;
};

struct statement {
	struct connection *connection;
	unsigned login;
	uint32_t id;
	int32_t affected;

	uint32_t param_count, column_count;
	struct param *params;
	struct column *columns;

	bool open, last_block, on_row;
	uint32_t rows_left;
	struct buffer block, row;
	struct reader unread; /* within block */
};

static struct link *link_of(struct statement *s)
{
	return &s->connection->link;
}

static bool call(struct statement *s)
{
	if (s->login != s->connection->logins)
		return link_fail(link_of(s), -130, "07W02", "Invalid statement");
	return link_call(link_of(s));
}

static struct buffer *start(struct statement *s, int kind)
{
	struct buffer *b = link_start(link_of(s), kind);
	put_number(b, s->id, 4);
	return b;
}

static bool within(struct statement *s, uint32_t index, uint32_t count)
{
	return index < count || link_fail(link_of(s), -689, "07009", "Input parameter index out of range");
}

static void leave_row(struct statement *s)
{
	if (s->row.size)
		memset(s->row.data, POISON, s->row.size);
	s->row.size = 0;
	s->on_row = false;
}

static void leave_result(struct statement *s)
{
	leave_row(s);
	s->open = s->last_block = false;
	s->rows_left = 0;
}

static void free_columns(struct statement *s)
{
	for (uint32_t i = 0; i < s->column_count; i++)
		free(s->columns[i].info.name);
	free(s->columns);
}

static bool read_columns(struct statement *s)
{
	struct reader *r = &link_of(s)->reply;
	free_columns(s);
	s->column_count = get_count(r);
	s->columns = allocate(s->column_count, sizeof *s->columns);
	for (uint32_t i = 0; i < s->column_count; i++) {
		struct column_info *info = &s->columns[i].info;
		size_t size;
		const unsigned char *name = get_string(r, &size);
		info->name = copy_text(name, size);
		info->type = get_number(r, 1);
		info->native_type = get_number(r, 4);
		info->precision = get_number(r, 4);
		info->scale = get_number(r, 4);
		info->max_size = get_number(r, 4);
		info->nullable = get_number(r, 1);
	}
	return link_check(link_of(s), r);
}

static void release(struct statement *s)
{
	leave_row(s);
	for (uint32_t i = 0; i < s->param_count; i++)
		free(s->params[i].data.data);
	free(s->params);
	free_columns(s);
	free(s->block.data);
	free(s->row.data);
	free(s);
}

struct statement *sqlany_prepare(struct connection *c, const char *sql)
{
	put_text(link_start(&c->link, MSG_PREPARE), sql);
	if (!link_call(&c->link))
		return NULL;
	struct reader *r = &c->link.reply;
	struct statement *s = allocate(1, sizeof *s);
	*s = (struct statement){.connection = c, .login = c->logins, .affected = -1};
	s->id = get_number(r, 4);
	s->param_count = get_count(r);
	s->params = allocate(s->param_count, sizeof *s->params);
	for (uint32_t i = 0; i < s->param_count; i++)
		s->params[i].described = get_number(r, 1);
	if (read_columns(s))
		return s;
	release(s);
	return NULL;
}

/* Like any other request, this replaces the connection's error. */
void sqlany_free_stmt(struct statement *s)
{
	if (s) {
		start(s, MSG_FREE);
		call(s);
		release(s);
	}
}

struct statement *sqlany_execute_direct(struct connection *c, const char *sql)
{
	struct statement *s = sqlany_prepare(c, sql);
	if (!s || sqlany_execute(s))
		return s;
	int32_t code = c->link.code;
	char state[sizeof c->link.state], message[sizeof c->link.message];
	strcpy(state, c->link.state);
	strcpy(message, c->link.message);
	sqlany_free_stmt(s);
	link_fail(&c->link, code, state, message);
	return NULL;
}

int32_t sqlany_num_params(struct statement *s)
{
	return s->param_count;
}

int32_t sqlany_describe_bind_param(struct statement *s, uint32_t index, struct bind_param *param)
{
	static char name[] = "?";
	if (!within(s, index, s->param_count))
		return 0;
	*param = (struct bind_param){.direction = DIRECTION_INPUT, .value.type = s->params[index].described, .name = name};
	return 1;
}

int32_t sqlany_bind_param(struct statement *s, uint32_t index, const struct bind_param *param)
{
	if (!within(s, index, s->param_count))
		return 0;
	if (param->direction != DIRECTION_INPUT || param->value.type <= T_INVALID || param->value.type > T_U8)
		return link_fail(link_of(s), -171, "07003", "Error opening cursor: a parameter needs a type and the direction input");
	s->params[index].value = param->value;
	s->params[index].bound = true;
	return 1;
}

int32_t sqlany_send_param_data(struct statement *s, uint32_t index, const char *bytes, size_t size)
{
	if (!within(s, index, s->param_count))
		return 0;
	put_bytes(&s->params[index].data, bytes, size);
	s->params[index].sent = true;
	return 1;
}

static void forget_sent_data(struct statement *s)
{
	for (uint32_t i = 0; i < s->param_count; i++) {
		s->params[i].sent = false;
		s->params[i].data.size = 0;
	}
}

static uint64_t widen(const char *buffer, int32_t type)
{
	uint64_t bits = 0;
	memcpy(&bits, buffer, widths[type]);
	switch (type) {
	case T_I32:
		return (int32_t)bits;
	case T_I16:
		return (int16_t)bits;
	case T_I8:
		return (int8_t)bits;
	}
	return bits;
}

static bool put_param(struct link *l, const struct param *p)
{
	const struct data_value *v = &p->value;
	bool null = v->is_null && *v->is_null, numeric = widths[v->type];
	if (!p->bound || (!null && (numeric || !p->sent) && (!v->buffer || (!numeric && !v->length))))
		return link_fail(l, -188, "07002", "Not enough values for host variables");
	put_number(&l->out, v->type, 1);
	put_number(&l->out, null, 1);
	if (null)
		return true;
	if (numeric) {
		put_number(&l->out, widen(v->buffer, v->type), 8);
		return true;
	}
	size_t size = p->sent ? p->data.size : *v->length;
	if (size > INT32_MAX)
		return link_fail(l, -1313, "54W21", "Maximum string length exceeded");
	put_string(&l->out, p->sent ? (const char *)p->data.data : v->buffer, size);
	return true;
}

static bool open_result(struct statement *s)
{
	return s->open = read_columns(s) && s->column_count > 0;
}

int32_t sqlany_execute(struct statement *s)
{
	struct link *l = link_of(s);
	put_number(start(s, MSG_EXECUTE), s->param_count, 4);
	for (uint32_t i = 0; i < s->param_count; i++)
		if (!put_param(l, &s->params[i]))
			return 0;
	forget_sent_data(s);
	leave_result(s);
	s->affected = -1;
	if (!call(s))
		return 0;
	s->affected = (int32_t)get_number(&l->reply, 8);
	open_result(s);
	return l->code >= 0;
}

int32_t sqlany_affected_rows(struct statement *s)
{
	return s->affected;
}

int32_t sqlany_reset(struct statement *s)
{
	bool open = s->open;
	forget_sent_data(s);
	leave_result(s);
	link_clear(link_of(s));
	start(s, MSG_RESET);
	return !open || call(s);
}

int32_t sqlany_num_cols(struct statement *s)
{
	return s->column_count;
}

int32_t sqlany_get_column_info(struct statement *s, uint32_t index, struct column_info *info)
{
	if (!within(s, index, s->column_count))
		return 0;
	*info = s->columns[index].info;
	return 1;
}

/* The statement swaps buffers with the link, since other requests may come before the block has been read. */
static bool fetch_block(struct statement *s)
{
	struct link *l = link_of(s);
	start(s, MSG_FETCH);
	if (!call(s))
		return false;
	struct buffer spare = s->block;
	s->block = l->in;
	l->in = spare;
	s->unread = l->reply;
	s->last_block = get_number(&s->unread, 1);
	s->rows_left = get_count(&s->unread);
	return link_check(l, &s->unread);
}

static void read_cell(struct statement *s, struct column *c)
{
	struct reader *r = &s->unread;
	c->type = get_number(r, 1);
	c->is_null = get_number(r, 1);
	c->offset = s->row.size;
	c->length = 0;
	if (c->type > T_U8) {
		r->bad = true;
	} else if (!c->is_null && widths[c->type]) {
		c->length = widths[c->type];
		put_number(&s->row, get_number(r, 8), c->length);
	} else if (!c->is_null) {
		const unsigned char *bytes = get_string(r, &c->length);
		put_bytes(&s->row, bytes, c->length);
	}
	/* At least one byte, and as many as align the next cell. */
	put_number(&s->row, POISON * UINT64_C(0x0101010101010101), 8 - c->length % 8);
}

int32_t sqlany_fetch_next(struct statement *s)
{
	struct link *l = link_of(s);
	leave_row(s);
	link_clear(l);
	if (!s->open)
		return link_fail(l, -180, "24501", "Cursor not open");
	if (!s->rows_left && !s->last_block && !fetch_block(s))
		return 0;
	if (!s->rows_left)
		return link_fail(l, 100, "02000", "Row not found");
	s->rows_left--;
	for (uint32_t i = 0; i < s->column_count; i++)
		read_cell(s, &s->columns[i]);
	return s->on_row = link_check(l, &s->unread);
}

int32_t sqlany_get_column(struct statement *s, uint32_t index, struct data_value *value)
{
	if (!within(s, index, s->column_count))
		return 0;
	if (!s->on_row)
		return link_fail(link_of(s), -197, "24503", "No current row of cursor");
	struct column *c = &s->columns[index];
	*value = (struct data_value){
		.buffer = (char *)s->row.data + c->offset,
		.buffer_size = c->length,
		.length = &c->length,
		.type = c->type,
		.is_null = &c->is_null,
	};
	return 1;
}

int32_t sqlany_get_data_info(struct statement *s, uint32_t index, struct data_info *info)
{
	struct data_value value;
	if (!sqlany_get_column(s, index, &value))
		return 0;
	*info = (struct data_info){.type = value.type, .is_null = *value.is_null, .data_size = *value.length};
	return 1;
}

/* Returns the number of bytes copied, which is 0 at the end, or -1. */
int32_t sqlany_get_data(struct statement *s, uint32_t index, size_t offset, void *buffer, size_t size)
{
	struct data_value value;
	if (!sqlany_get_column(s, index, &value))
		return -1;
	if (offset >= *value.length)
		return 0;
	if (size > *value.length - offset)
		size = *value.length - offset;
	memcpy(buffer, value.buffer + offset, size);
	return size;
}

int32_t sqlany_get_next_result(struct statement *s)
{
	leave_result(s);
	start(s, MSG_NEXT_RESULT);
	return call(s) && open_result(s);
}
