package tds

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Our client and server share their code, and could share a mistake. These
// tests have clients that have met real servers read what ours sends.

const jtdsJar = "/usr/share/java/jtds.jar"

func peerServer() *testServer {
	s := &testServer{ServerConfig: ServerConfig{Name: "SIM", Key: testKey()}, scripts: typeScripts()}
	s.scripts["block"] = block
	s.scripts["fail"] = func(_ context.Context, sc *ServerConn) Done {
		sc.WriteMessage(&Error{Number: 208, State: 1, Severity: 16, Line: 1, Message: "nothing not found.\n"})
		return Done{Status: DoneError}
	}
	return s
}

// comparePeer checks a peer's reading of every type. Where the peer has its own
// way to print a type's values, prints has them.
func comparePeer(t *testing.T, read map[string][]string, prints map[string][]string) {
	t.Helper()
	eachTypeCase(func(spec ColumnSpec, want []string) {
		if own, ok := prints[strings.TrimSuffix(spec.Name, "_null")]; ok {
			want = append(slices.Clone(want[:len(want)-len(own)]), own...)
		}
		same := func(a, b string) bool {
			if bits := map[SQLType]int{Real: 32, Float: 64}[spec.Type]; bits != 0 && a != b {
				x, errX := strconv.ParseFloat(a, bits)
				y, errY := strconv.ParseFloat(b, bits)
				return errX == nil && errY == nil && x == y
			}
			return a == b || "0x"+a == b
		}
		if got := read[spec.Name]; !slices.EqualFunc(got, want, same) {
			t.Errorf("%s = %.60q, want %.60q", spec.Name, got, want)
		}
	})
}

// freeTDS returns a command of FreeTDS that logs in to addr.
func freeTDS(t *testing.T, addr, encryption, password, program string, args ...string) *exec.Cmd {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		missing(t, program+" (freetds-bin)")
	}
	host, port, _ := net.SplitHostPort(addr)
	conf := filepath.Join(t.TempDir(), "freetds.conf")
	check(t, os.WriteFile(conf, fmt.Appendf(nil,
		"[test]\nhost = %s\nport = %s\ntds version = 5.0\nclient charset = UTF-8\nencryption = %s\n", host, port, encryption), 0o600))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, append(args, "-S", "test", "-U", "sa", "-P", password)...)
	cmd.Env = append(os.Environ(), "FREETDSCONF="+conf, "LC_ALL=C.UTF-8")
	return cmd
}

func runTsql(t *testing.T, addr, encryption, password, input string) (stdout, stderr string) {
	t.Helper()
	cmd := freeTDS(t, addr, encryption, password, "tsql", "-o", "fq")
	cmd.Stdin = strings.NewReader(input)
	var errs strings.Builder
	cmd.Stderr = &errs
	out, _ := cmd.Output() // the callers judge by what it prints
	return string(out), errs.String()
}

func TestFreeTDS_ReadsEveryType(t *testing.T) {
	var input strings.Builder
	var names []string
	eachTypeCase(func(spec ColumnSpec, _ []string) {
		input.WriteString(spec.Name + "\ngo\n")
		names = append(names, spec.Name)
	})
	stdout, stderr := runTsql(t, peerServer().start(t).Addr, "off", testPassword, input.String()+"fail\ngo\n")
	read, name := map[string][]string{}, ""
	for line := range strings.Lines(stdout) {
		if line = strings.TrimSuffix(line, "\n"); slices.Contains(names, line) {
			name = line
		} else {
			read[name] = append(read[name], line)
		}
	}
	comparePeer(t, read, map[string][]string{
		// tsql prints times to the minute; TestFreeTDS_ReadsFractions has the rest.
		"date":          {"Jan  1 1 12:00AM", "Dec 31 9999 12:00AM"},
		"time":          {"Jan  1 1900 12:00AM", "Jan  1 1900 12:34PM", "Jan  1 1900 11:59PM"},
		"bigtime":       {"Jan  1 1900 12:00AM", "Jan  1 1900 11:59PM"},
		"smalldatetime": {"Jan  1 1900 12:00AM", "Jun  6 2079 11:59PM"},
		"datetime":      {"Jan  1 1753 12:00AM", "Dec 31 9999 11:59PM"},
		"bigdatetime":   {"Jan  1 1 12:00AM", "Dec 31 9999 11:59PM"},
		"unitext":       {"604f7d593dd800de"}, // it lacks the type, and gets UTF-16 as an image
	})
	if !strings.Contains(stderr, "Msg 208 (severity 16, state 1) from SIM Line 1") {
		t.Errorf("stderr = %s", stderr)
	}
}

func TestFreeTDS_ReadsFractions(t *testing.T) {
	s := peerServer()
	for _, tc := range typeCases {
		s.scripts["SET FMTONLY ON "+tc.spec.Name+" SET FMTONLY OFF"] = func(_ context.Context, sc *ServerConn) Done {
			sc.WriteColumns([]Column{sc.Column(tc.spec)})
			return Done{}
		}
	}
	for name, want := range map[string]string{
		"bigdatetime": "9999-12-31 23:59:59.999", // freebcp prints three decimals
		"bigtime":     "23:59:59.999",
		"datetime":    "1753-01-01 00:00:00.003",
		"time":        "12:34:56.003",
	} {
		t.Run(name, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "out")
			out, err := freeTDS(t, s.start(t).Addr, "off", testPassword, "freebcp", name, "queryout", file, "-c").CombinedOutput()
			if got, _ := os.ReadFile(file); err != nil || !strings.Contains(string(got), want) {
				t.Errorf("freebcp wrote %q, want %q: %v: %s", got, want, err, out)
			}
		})
	}
}

func TestFreeTDS_Login(t *testing.T) {
	s := peerServer()
	s.RequireEncryption = true
	addr := s.start(t).Addr
	stdout, stderr := runTsql(t, addr, "require", testPassword, "tinyint\ngo\n")
	if logins, _ := s.seen(); !strings.Contains(stdout, "255") || !logins[0].Encrypted {
		t.Errorf("with RSA: %s %s", stdout, stderr)
	}
	if _, stderr = runTsql(t, addr, "require", "wrong", ""); !strings.Contains(stderr, "Msg 4002") {
		t.Errorf("with a wrong password: %s", stderr)
	}
	if _, stderr = runTsql(t, addr, "off", testPassword, ""); !strings.Contains(stderr, "Msg 1640") {
		t.Errorf("in clear: %s", stderr)
	}
}

func TestJTDS(t *testing.T) {
	if _, err := os.Stat(jtdsJar); err != nil {
		missing(t, "jTDS (libjtds-java)")
	}
	if _, err := exec.LookPath("java"); err != nil {
		missing(t, "a JDK")
	}
	url := "jdbc:jtds:sybase://" + peerServer().start(t).Addr + "/demo"
	args := []string{"-Duser.timezone=UTC", "-cp", jtdsJar, "testdata/Read.java", url, testPassword, "block", "fail"}
	eachTypeCase(func(spec ColumnSpec, _ []string) { args = append(args, spec.Name) })
	out, err := exec.CommandContext(t.Context(), "java", args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %.2000s", err, out)
	}
	read := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		cells := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		read[cells[0]] = cells[1:]
	}
	comparePeer(t, read, map[string][]string{
		// jTDS rounds the last tick up, and lacks the microsecond types.
		"time":          {"00:00:00.0", "12:34:56.003", "23:59:59.997"},
		"bigtime":       {"1900-01-01 00:00:00.0", "1900-01-01 23:59:59.997"},
		"smalldatetime": {"1900-01-01 00:00:00.0", "2079-06-06 23:59:00.0"},
		"datetime":      {"1753-01-01 00:00:00.003", "9999-12-31 23:59:59.997"},
		"bigdatetime":   {"0001-01-01 00:00:00.0", "9999-12-31 23:59:59.997"},
	})
	for batch, want := range map[string]string{"block": "timed out", "fail": "error 208: nothing not found."} {
		if got := strings.Join(read[batch], " "); !strings.Contains(got, want) {
			t.Errorf("%s = %q, want %q", batch, got, want)
		}
	}
}
