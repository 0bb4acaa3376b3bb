package faults

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/syphon-cdc/syphon/internal/wire/tds"
)

// session is a connection of the test's own, to a server of any kind.
type session interface {
	exec(sql string) error
	// query gives rows as text, with NULL as "" and an empty string as emptyText. It must
	// not be called within a transaction.
	query(sql string) ([][]string, error)
	close()
}

// emptyText keeps an empty string from passing for NULL.
const emptyText = "(empty)"

func cellText(raw []byte) string {
	if raw != nil && len(raw) == 0 {
		return emptyText
	}
	return string(raw)
}

func mustQuery(t *testing.T, s session, format string, args ...any) [][]string {
	t.Helper()
	rows, err := s.query(fmt.Sprintf(format, args...))
	must(t, err)
	return rows
}

// dialect has what the workload must say in different ways to the two sources.
type dialect struct {
	// begin may be empty.
	begin, commit, rollBack, save, undo string
	// limited is a format for a change of only so many rows. It takes the verb, that
	// number, and the rest of the statement.
	limited string
	// sparse is set if the log has only the columns that an update changes.
	sparse bool
	// passing reports whether a valid write may fail so.
	passing func(error) bool
}

var aseDialect = &dialect{
	begin: "begin tran", commit: "commit tran", save: "save tran mark", undo: "rollback tran mark",
	// A failed batch leaves its row limit.
	rollBack: "set rowcount 0 if @@trancount > 0 rollback tran",
	limited:  "set rowcount %[2]d %[1]s %[3]s set rowcount 0",
	passing: func(err error) bool {
		// A writer can deadlock with Syphon's brief locks, and tests fill the log.
		const deadlock, logFull = 1205, 1105
		e, ok := errors.AsType[*tds.Error](err)
		return ok && (e.Number == deadlock || e.Number == logFull)
	},
}

// createTables takes what follows each table's columns.
func createTables(tables []string, suffix string) (sql string) {
	for _, table := range tables {
		id, body := "primary key", "varchar(40)"
		switch table {
		case notes:
			body = "text"
		case heap:
			id = "not null"
		}
		sql += fmt.Sprintf("create table %s (id int %s, version int not null, body %s null)%s\ngo\n", table, id, body, suffix)
	}
	return sql
}

// aseSchema takes the statements that create the tables.
func aseSchema(tables string) string {
	return tables + fmt.Sprintf(`create table numbers (n int primary key)
go
declare @n int select @n = 0
while @n < %d begin insert numbers values (@n) select @n = @n + 1 end
go
create trigger shout on rewritten for insert as
update rewritten set body = upper(i.body) from rewritten r, inserted i where r.id = i.id`, keySpace)
}

type aseSession struct{ conn *tds.Conn }

func dialASE(addr string) (session, error) {
	conn, err := tds.Connect(context.Background(), tds.Config{Addr: addr, User: "sa", Password: "sybase", Database: "demo", Encryption: tds.EncryptionOff})
	return aseSession{conn}, err
}

func (s aseSession) exec(sql string) error { return s.conn.Exec(context.Background(), sql) }
func (s aseSession) close()                { _ = s.conn.Close() }

func (s aseSession) query(sql string) (rows [][]string, err error) {
	results, err := s.conn.Query(context.Background(), sql)
	if err != nil {
		return nil, err
	}
	for results.NextResult() {
		for results.Next() {
			cells := make([]string, len(results.Values()))
			for i, raw := range results.Values() {
				if raw != nil && err == nil {
					cells[i], err = results.Columns()[i].Text(raw, s.conn.Charset())
				}
			}
			rows = append(rows, cells)
		}
	}
	return rows, errors.Join(err, results.Drain())
}
