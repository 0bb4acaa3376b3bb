package server_test

import (
	"context"
	"database/sql"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/broker"
	"github.com/syphon-cdc/syphon/internal/broker/brokertest"
	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/pgtest"
	"github.com/syphon-cdc/syphon/internal/server"
	"github.com/syphon-cdc/syphon/internal/server/api"
	"github.com/syphon-cdc/syphon/internal/server/fleet"
)

// member is a running broker, which trusts nobody until it joins.
type member struct {
	*lab
	state, address, fingerprint string
}

func (l *lab) newBroker(devices string) *member {
	l.t.Helper()
	m := &member{lab: l, state: l.t.TempDir()}
	s, address, stop, err := brokertest.Serve(broker.Options{StateDir: m.state, Allow: []string{devices}}, "127.0.0.1:0")
	l.must(err)
	l.t.Cleanup(stop)
	m.address, m.fingerprint = address, s.Fingerprint().String()
	return m
}

func (l *lab) joinCode() string { return ask[api.JoinCode](l.admin, "POST /brokers/codes", "").Code }

func (m *member) join(code string) (broker.Admission, error) {
	return broker.Join(m.t.Context(), m.state, m.URL, m.address, code)
}

func (m *member) joins() broker.Admission {
	m.t.Helper()
	admission, err := m.join(m.joinCode())
	m.must(err)
	return admission
}

func (m *member) is(action, body string, texts ...string) {
	m.t.Helper()
	m.admin.gets(http.StatusOK, "POST /brokers/"+m.fingerprint+"/"+action, body, texts...)
}

func (m *member) refused(code, why string) {
	m.t.Helper()
	if _, err := m.join(code); err == nil || !strings.Contains(err.Error(), why) {
		m.t.Fatalf("joining gave %v, want %q", err, why)
	}
}

func TestBrokers_JoinApproveRevoke(t *testing.T) {
	eachStore(t, func(l *lab) {
		m, other, code := l.newBroker(l.t.TempDir()), l.newBroker(l.t.TempDir()), l.joinCode()
		m.refused(code[:len(code)-3], "not a whole join code")
		m.refused(code[:20]+map[bool]string{true: "B", false: "A"}[code[20] == 'A']+code[21:], "the join code is wrong")
		address := m.address
		m.address = "<b>"
		m.refused(code, "is not a host")
		m.address = address
		_, err := m.join(" " + code[:40] + "\r\n" + code[40:] + "\n")
		l.must(err)
		other.refused(code, "has been used")
		l.admin.gets(http.StatusOK, "GET /brokers", "", `[{"fingerprint":"`+m.fingerprint+`","state":"pending","address":"`+address+`","sources":["127.0.0.1"]`)

		l.admin.gets(http.StatusUnprocessableEntity, "POST /brokers/"+m.fingerprint+"/approve", `{"sources": ["ase1:x"]}`, "sources: ")
		m.is("approve", `{"sources": ["ASE1:5000"]}`, `"state":"approved"`, `["ase1:5000"]`)
		// Joining again keeps the approval, and cannot move what was approved.
		m.address = "elsewhere"
		if again := m.joins(); !again.Approved || again.Address != address {
			l.t.Fatalf("joining again gave %+v", again)
		}
		other.address = address
		other.joins()
		l.admin.gets(http.StatusConflict, "POST /brokers/"+other.fingerprint+"/approve", "", "revoke it first")
		m.is("revoke", "", `"state":"revoked"`)
		other.is("approve", "")
		if m.joins().Approved {
			l.t.Fatal("a revoked broker has approved itself")
		}
		l.admin.gets(http.StatusNoContent, "DELETE /brokers/"+m.fingerprint, "")
		l.admin.gets(http.StatusNotFound, "POST /brokers/"+m.fingerprint+"/approve", "", "there is no broker")

		// A code is no token, and is worth no more than its maker.
		late := ask[api.JoinCode](l.withToken("leaver", api.Admin), "POST /brokers/codes", "").Code
		l.bearing(late).gets(http.StatusUnauthorized, "GET /brokers", "")
		l.admin.gets(http.StatusOK, "PATCH /users/leaver", `{"role": "operator"}`)
		m.refused(late, "the join code is wrong")

		audit := l.admin.gets(http.StatusOK, "GET /audit", "", `"create-join-code"`, `"revoke-broker"`, "for ase1:5000", `"detail":"","status":401`,
			`"user":"root","address":"127.0.0.1","action":"join-broker","subject":"`+m.fingerprint+`","detail":"as `+address+`","status":200`)
		if strings.Contains(audit.body, code[12:40]) {
			l.t.Error("the audit log has the code")
		}
	})
}

func TestBrokers_JoinNeedsALiveCodeAndItsServer(t *testing.T) {
	t.Parallel()
	l := newLab(t, server.Options{})
	m, code := l.newBroker(t.TempDir()), l.joinCode()
	impostor := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if sent, _ := io.ReadAll(r.Body); strings.Contains(string(sent), code[12:40]) {
			t.Error("the code has been sent")
		}
		_, _ = io.WriteString(w, `{"approved": true}`)
	}))
	defer impostor.Close()
	_, err := broker.Join(t.Context(), m.state, impostor.URL, m.address, code)
	if joined, _ := broker.Joined(m.state); joined != nil || err == nil || !strings.Contains(err.Error(), "not the server that made this code") {
		t.Fatalf("joining another server gave %v, and %v", joined, err)
	}

	db, err := sql.Open("sqlite", filepath.Join(l.StateDir, "server", "control.db")+"?_pragma=busy_timeout(5000)")
	l.must(err)
	defer func() { l.must(db.Close()) }()
	var clear int
	l.must(db.QueryRow("select count(*) from identities where instr(sealed, cast('PRIVATE KEY' as blob))").Scan(&clear))
	if clear > 0 {
		t.Error("the servers' key is stored in the clear")
	}
	_, err = db.Exec("update credentials set expires = expires - 3600000 where kind = 'join'")
	l.must(err)
	m.refused(code, "has expired")

	for _, body := range []string{"", "{}", `{"code": "x"}`, `{"key": "00", "ticket": "00", "signature": "zz"}`} {
		l.stranger().gets(http.StatusUnauthorized, "POST /brokers/join", body)
	}
	l.until(func() string {
		if a := l.stranger().call("POST /brokers/join", "{}"); a.StatusCode != http.StatusTooManyRequests {
			return a.body
		}
		return ""
	})
}

// TestBrokers_WhatAPipelineMayUse dials from a second server, which the broker has never met.
func TestBrokers_WhatAPipelineMayUse(t *testing.T) {
	t.Parallel()
	storage := server.Storage{Database: config.Secret(pgtest.NewDatabase(t)), KeyFile: writeFile(t, "key", strings.Repeat("k", 32))}
	l, second := newLab(t, server.Options{Storage: storage}), newLab(t, server.Options{Storage: storage})
	device := writeFile(t, "data.dat", "a page")
	m := l.newBroker(filepath.Dir(device))
	key, err := second.Store().Identity(t.Context(), broker.NewKey())
	l.must(err)
	identity, err := broker.ParseIdentity(key)
	l.must(err)
	dial := func(host string, named config.Broker, allowed ...string) func() string {
		source := &config.Source{Endpoint: config.Endpoint{Host: host, Port: "5000"}, LogScan: config.LogScan{Broker: named}}
		devices, err := (&fleet.Loader{Store: second.Store(), Identity: identity, Hosts: allowed}).Dial(source)
		l.must(err)
		t.Cleanup(devices.Close)
		return func() string {
			pages, err := devices.Read(context.Background(), device, []int64{2}, 4)
			if err != nil {
				return err.Error()
			}
			return string(pages[0])
		}
	}
	gives := func(read func() string, want string) {
		t.Helper()
		if got := read(); !strings.Contains(got, want) || want == "page" && got != want {
			t.Fatalf("reading gave %q, want %q", got, want)
		}
	}
	read, pinned := dial("127.0.0.1", config.Broker{}), config.Broker{Address: m.address, Fingerprint: m.fingerprint}
	gives(read, "no broker is approved for the source 127.0.0.1:5000")
	m.joins()
	gives(read, "is pending")
	gives(dial("127.0.0.1", pinned), "is pending")
	m.is("approve", `{"sources": ["127.0.0.1", "ase1:5000", "ase2:5001"]}`)
	gives(read, "page")
	gives(dial("ASE1", config.Broker{Address: m.address, Fingerprint: "ignored"}), "page")
	gives(dial("ase2", pinned), "is not approved for the source ase2:5000")
	gives(dial("ase1", config.Broker{Address: "127.0.0.1:1"}), "no broker is approved")
	gives(dial("ase1", config.Broker{}, "ase1"), "--allow-host")
	gives(dial("ase1", config.Broker{}, "ase1", "127.0.0.0/8"), "page")

	m.is("revoke", "")
	l.until(func() string { return map[bool]string{true: "the revoked broker is read"}[read() == "page"] })
	gives(read, "is revoked")
	m.is("approve", "")
	gives(read, "page")
	l.must(broker.Leave(m.state))
	gives(read, "does not trust this server")
	_, err = os.Stat(filepath.Join(m.state, "broker", "identity.key"))
	l.must(err)
}
