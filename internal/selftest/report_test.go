package selftest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/wire/tds"
)

func TestRedactor(t *testing.T) {
	r := newRedactor("0123", []string{"prod", ""}, []string{"prod-db.example:5000", "prod-db.example", "sa", "Größe", ""})
	full := &tds.Error{Number: 1105, Message: "device payroll_log of ASE_EAST is full"}
	for _, c := range []struct {
		err  error
		want string
	}{
		{&stepError{"`insert t_0123`", full}, "`insert t_RUN`: server error 1105"},
		{&stepError{"running", fmt.Errorf("a gap (%s)", full.Error())}, "running: server error 1105"},
		{&stepError{"running", &net.DNSError{Name: "alias.example", Err: "no such host"}}, "running: the connection failed or timed out"},
		{errors.New("stopped: read tcp [fe80::1]:4->[fe80::2]:5: reset"), "the connection failed or timed out"},
		{errors.New("a message for SA in größe at prod-db.example:5000, xprodx"), "a message for [private] in [private] at [private], x[private]x"},
	} {
		if got := r.forReport(c.err); got != c.want {
			t.Errorf("%v: got %q, want %q", c.err, got, c.want)
		}
	}
	if got := r.forUser(fmt.Errorf("sa, prod: %w", full)); got != "sa, [private]: "+full.Error() {
		t.Errorf("the user is told %q", got)
	}
	if got := newRedactor("0123", nil, nil).forUser(full); got != full.Error() {
		t.Errorf("with no password, the user is told %q", got)
	}
}

func TestLab_SkipsOnlyForALackingRightOrOption(t *testing.T) {
	for err, want := range map[*tds.Error]Outcome{
		{Number: 10330}: Skipped,
		{Number: 11052, Message: "The 'select into' database option is not enabled"}: Skipped,
		{Number: 102, Message: "Incorrect syntax"}:                                   Failed,
	} {
		l := &lab{}
		if l.check("a step", err); outcomeOf(l.err) != want {
			t.Errorf("%v: %s, want %s", err, outcomeOf(l.err), want)
		}
	}
}

func TestLoadSource_NeedsNoOtherSection(t *testing.T) {
	const source = "source:\n  url: ase://app@db1/shop\n# a note\n  password: ${file:secret}\n"
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "secret"), []byte("0123\n"), 0o600))
	for text, wantErr := range map[string]string{
		source: "",
		"name: a\ntarget:\n  url: postgres://h/d\n  password: ${env:SYPHON_TEST_UNSET}\n" + source + "tables: [a]\n": "",
		"name: a\n" + source + "  charst: utf8\n": "p.yaml, line 6",
		"name: a\n": "source.url is missing",
	} {
		path := filepath.Join(dir, "p.yaml")
		must(t, os.WriteFile(path, []byte(text), 0o600))
		got, err := LoadSource(path)
		if wantErr == "" && (err != nil || got.Endpoint.Password.Reveal() != "0123") || wantErr != "" && !strings.Contains(fmt.Sprint(err), wantErr) {
			t.Errorf("%q: got %v, want error %q", text, err, wantErr)
		}
	}
}
