package connect_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/pipeline"
	sim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

// wantFindings takes a severity and a part of the message for each, and returns their SQL.
func wantFindings(t *testing.T, source string, want ...string) (sql string) {
	t.Helper()
	findings, err := document{source: source}.open(t).CheckSource(t.Context())
	noError(t, err)
	for _, f := range findings {
		i := slices.IndexFunc(want, func(w string) bool {
			severity, part, _ := strings.Cut(w, ": ")
			return f.Severity == pipeline.Severity(severity) && strings.Contains(f.Message, part)
		})
		if sql += f.SQL; i < 0 {
			t.Errorf("unexpected %s: %s", f.Severity, f)
		} else {
			want = slices.Delete(want, i, i+1)
		}
	}
	if len(want) > 0 {
		t.Errorf("not found: %q", want)
	}
	return sql
}

const (
	tlsOff    = "warning: TLS to the source is off"
	addReader = "sp_addlogin reader, 'Secret123'\ngo\nsp_adduser reader\ngo\n"
)

func TestCheckSource_Triggers(t *testing.T) {
	t.Parallel()
	l := newASE(t, sim.Options{}, addReader)
	reader := l.keysFor("reader", "Secret123")
	usual := func(more ...string) []string {
		return append(more, tlsOff, "warning: triggers name the replicated columns", "note: fire no trigger")
	}
	wantFindings(t, reader+", capture: none", tlsOff)
	noError(t, l.Run(t.Context(), wantFindings(t, reader, usual("error: cannot create change tables")...)))
	wantFindings(t, reader, usual()...)

	// This table cannot be described, and is not.
	noError(t, l.Run(t.Context(), "set quoted_identifier on\ngo\ncreate table \"a]b\" (id int primary key)\ngo\nsp_configure 'identity grab size', 10"))
	wantFindings(t, reader+", setup: manual", usual("note: 0 of 1", "note: identity grab size")...)
	noError(t, l.Run(t.Context(), wantFindings(t, reader, usual("error: 0 of 1", "note: identity grab size")...)))
	wantFindings(t, reader, usual("note: identity grab size")...)
	if got := selected(t, onSource(t, l.keys()), "select count(*) from sysobjects where name like 'syphon%'"); got != "0" {
		t.Errorf("%s objects were made", got)
	}
}

func TestCheckSource_RepAgent(t *testing.T) {
	t.Parallel()
	l := newASE(t, sim.Options{}, addReader)
	reader := l.keysFor("reader", "Secret123") + fmt.Sprintf(", capture: repagent, repagent: {server: LAB, listen: '%s'}", l.addr)
	const unlogged = "note: may leave no row in the log"
	noError(t, l.Run(t.Context(), wantFindings(t, reader, tlsOff, unlogged, "error: lacks replication_role")))
	wantFindings(t, reader, tlsOff, unlogged, "error: runs no Replication Agents", "warning: could not listen", "note: a run starts the Replication Agent")
}

func TestCheckSource_SQLAnywhere(t *testing.T) {
	t.Parallel()
	server, keys := newAnywhere(t, "create user reader identified by secret123")
	const snapshots, renamed = "note: snapshot isolation", "note: renamed logs can be read"
	wantFindings(t, keys+", capture: none", tlsOff, snapshots)
	wantFindings(t, keys+", capture: dbtran", tlsOff, snapshots, renamed)
	reader := strings.Replace(keys, server.URL(), server.URLAs("reader", "secret123"), 1)
	if sql := wantFindings(t, reader+", capture: dbtran", tlsOff, snapshots, renamed, "error: dbtran"); !strings.Contains(sql, "GRANT") {
		t.Errorf("the SQL is %q", sql)
	}
}

func TestCheckSource_Unreachable(t *testing.T) {
	t.Parallel()
	_, err := document{source: newASE(t, sim.Options{}, "").keysFor("sa", "wrong")}.open(t).CheckSource(t.Context())
	if err == nil || !strings.Contains(err.Error(), "source.password") {
		t.Errorf("got %v", err)
	}
}
