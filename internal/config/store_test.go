package config_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/config"
	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
	"github.com/syphon-cdc/syphon/internal/wire/tds"
)

// makeStores has the real tools issue a server's certificate from a root, and a client's from
// an intermediate, which the client must send along.
const makeStores = `set -e
issue() { name=$1; shift; openssl req -x509 -nodes -days 2 -subj /CN=$name -keyout $name.key -out $name.crt "$@"; }
ec='-newkey ec -pkeyopt ec_paramgen_curve:P-256'
issue root $ec
issue stranger $ec
issue middle $ec -CA root.crt -CAkey root.key
issue server $ec -CA root.crt -CAkey root.key -addext subjectAltName=IP:127.0.0.1
issue client -newkey rsa:2048 -CA middle.crt -CAkey middle.key
cat client.key client.crt middle.crt >client.pem
cat stranger.crt root.crt middle.crt >others.crt
openssl pkcs12 -export -inkey client.key -in client.crt -certfile others.crt -name me -passout pass:secret1 -out openssl.p12
openssl pkcs12 -export -inkey client.key -in client.crt -certfile middle.crt -name me -passout pass:secret1 -out old.p12 \
	-keypbe PBE-SHA1-3DES -certpbe PBE-SHA1-3DES -macalg sha1
openssl pkcs12 -export -nokeys -in root.crt -passout pass:secret1 -out bare.p12
keytool='keytool -J-Xshare:auto -J-XX:TieredStopAtLevel=1 -noprompt'
$keytool -importcert -file root.crt -keystore trust.jks -storetype JKS -storepass secret1
$keytool -importcert -file root.crt -keystore pkcs12.jks -storetype PKCS12 -storepass secret1
copy="$keytool -importkeystore -srckeystore old.p12 -srcstorepass secret1 -srcalias me -deststorepass secret1"
$copy -destkeystore key.jks -deststoretype JKS -destkeypass secret2
cp pkcs12.jks both.p12
$copy -destkeystore both.p12
head -c 100 trust.jks >cut.jks
`

func TestStores_InAHandshake(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"keytool", "openssl"} {
		if _, err := exec.LookPath(tool); err != nil && os.Getenv("CI") == "true" {
			t.Fatalf("%s is not installed; run make test-deps", tool)
		} else if err != nil {
			t.Skipf("%s is not installed; run make test-deps", tool)
		}
	}
	dir := t.TempDir()
	cmd := exec.Command("sh", "-c", makeStores)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	addr := serveMutualTLS(t, dir)
	if err := os.WriteFile(filepath.Join(dir, "password"), []byte("secret1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const right = ", password: '${file:password}'"
	for _, c := range []struct{ trust, key, want string }{
		{"root.crt", "client.pem", ""},
		{"trust.jks" + right, "key.jks, key_password: secret2" + right, ""},
		{"pkcs12.jks" + right, "openssl.p12" + right, ""},
		{"both.p12" + right, "both.p12" + right, ""},
		{"openssl.p12" + right, "old.p12" + right, ""},

		{"stranger.crt", "client.pem", "unknown authority"},
		{"key.jks" + right, "client.pem", "unknown authority"},
		{"trust.jks, password: secret9", "client.pem", "the password is wrong"},
		{"pkcs12.jks", "client.pem", "the password is wrong"},
		{"cut.jks" + right, "client.pem", "the file is damaged"},
		{"bare.p12" + right, "client.pem", "openssl pkcs12 -nokeys"},
		{"password", "client.pem", "not a PEM, PKCS#12 or JKS file"},
		{"client.key", "client.pem", "holds no certificate"},
		{"root.crt", "openssl.p12, password: secret9", "the password is wrong"},
		{"root.crt", "key.jks" + right, "set key_store.key_password"},
		{"root.crt", "trust.jks" + right, "it has 0 private keys"},
		{"root.crt", "pkcs12.jks" + right, "exactly one private key"},
	} {
		keys := fmt.Sprintf("tls: {trust_store: {path: %s}, key_store: {path: %s}}", c.trust, c.key)
		p, err := config.Parse([]byte(withSource(keys, "")), dir)
		if err != nil {
			t.Fatal(err)
		}
		secure, err := p.Source.TLS.Load()
		if err == nil {
			var conn *tds.Conn
			if conn, err = tds.Connect(t.Context(), tds.Config{Addr: addr, User: "sa", Password: "sybase", TLS: secure, Encryption: tds.EncryptionOff}); err == nil {
				err = conn.Close()
			}
		}
		if got := fmt.Sprint(err); (err == nil) != (c.want == "") || !strings.Contains(got, c.want) || strings.Contains(got, "secret") {
			t.Errorf("%s: got %v, want %q", keys, err, c.want)
		}
	}
}

func serveMutualTLS(t *testing.T, dir string) string {
	pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "server.crt"), filepath.Join(dir, "server.key"))
	if err != nil {
		t.Fatal(err)
	}
	root, err := os.ReadFile(filepath.Join(dir, "root.crt"))
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(root) {
		t.Fatal(err)
	}
	sim, err := asesim.New(asesim.Options{TLS: &tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert}})
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = sim.Serve(listener) }()
	t.Cleanup(func() { _ = sim.Close() })
	return listener.Addr().String()
}

func withSource(keys, more string) string {
	return "name: n\nsource: {url: 'ase://sa@ase1/demo', " + keys + "}\ntarget: {url: 'postgres://app@pg1/app'}\ntables: [t]\n" + more
}

func TestStoresAndBCP_Refusals(t *testing.T) {
	const bcp = "copy: {method: bcp}"
	dir := t.TempDir()
	limits := &config.Limits{Read: []string{dir + "/read"}, Write: []string{dir + "/sap"}, Clients: []string{dir + "/sap"}}
	for text, want := range map[string]string{
		withSource("tls: {trust_store: {path: read/t}}, bcp: {dir: sap, ocs: OCS-16_0}", bcp): "",

		withSource("tls: {trust_store: {password: p}}", ""):                             "trust_store has no path",
		withSource("tls: {ca: read/c, trust_store: {path: read/t}}", ""):                "in place of ca",
		withSource("tls: {cert: read/c, key_store: {path: read/k}}", ""):                "in place of cert and key",
		withSource("tls: {trust_store: {path: t}}", ""):                                 "source.tls.trust_store.path: this server does not let",
		withSource("tls: {key_store: {path: read/../k}}", ""):                           "source.tls.key_store.path: this server does not let",
		withSource("tls: {key_store: {path: read/k, key_password: '${env:HOME}'}}", ""): "--allow-env HOME",
		withSource("bcp: {dir: read}", bcp):                                             "--allow-client",
		withSource("bcp: {dir: sap/below, program: freebcp}", bcp):                      "--allow-client",
		withSource("bcp: {dir: sap, ocs: ../read}", bcp):                                "the name of one folder",
		withSource("bcp: {program: /bin/sh}", bcp):                                      "not one of bcp, freebcp",
		withSource(`bcp: {host: "h\ndump file = x"}`, bcp):                              "source.bcp.host must be",
		withSource("bcp: {password: '${env:HOME}'}", bcp):                               "--allow-env HOME",
		withSource(`password: "a\nb"`, bcp):                                             "as one line",
		withSource("setup: manual", bcp):                                                "`source.setup: manual` forbids",
		withSource("tls: {mode: insecure}", bcp):                                        "freebcp cannot use TLS",
		withSource("tls: {key_store: {path: read/k}}, bcp: {dir: sap}", bcp):            "cannot show the client certificate",
		withSource(`tls: {server_name: 'a" b'}, bcp: {dir: sap}`, bcp):                  "source.tls.server_name",

		strings.Replace(withSource("", bcp), "ase:", "sqlanywhere:", 1):                                "bcp is for ASE",
		strings.Replace(withSource("tls: {key_store: {path: read/k}}", ""), "ase:", "sqlanywhere:", 1): "key_store is for ASE",
	} {
		_, err := config.ParseConfined([]byte(text), dir, limits)
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestBCP_SourcePasswordIsOnlyForItsUser(t *testing.T) {
	for keys, want := range map[string]config.Secret{"": "own", "user: sa": "own", "user: other": "", "password: its": "its"} {
		p, err := config.Parse([]byte(withSource("password: own, bcp: {"+keys+"}", "copy: {method: bcp}")), "/")
		if err != nil || p.Source.BCP.Password != want {
			t.Errorf("%s: want the password %q; %v", keys, want.Reveal(), err)
		}
	}
}

func TestStoresAndBCP_Kept(t *testing.T) {
	document := func(text string) *config.Document {
		d, err := config.ParseDocument([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return d
	}
	stored := document(withSource("password: secret0, bcp: {password: secret1}, tls: {trust_store: {path: t, password: secret2}, key_store: {path: k, password: secret3, key_password: secret4}}", ""))
	masked := stored.Masked()
	if text := string(masked.YAML()); strings.Contains(text, "secret") || strings.Count(text, config.Kept) != 5 {
		t.Fatalf("masked as:\n%s", text)
	}
	if back := masked.Clone(); back.Restore(stored) != nil || string(back.YAML()) != string(stored.YAML()) {
		t.Errorf("restored as:\n%s", back.YAML())
	}
	for key, value := range map[string]string{
		"bcp.host": "mine", "bcp.port": "1", "bcp.user": "u", "tls.trust_store.path": "mine", "tls.key_store.path": "theirs", "tls.mode": "off",
	} {
		edited := masked.Clone()
		edited.Set(value, strings.Split("source."+key, ".")...)
		if edited.Restore(stored) == nil {
			t.Errorf("the secrets were kept after a change of %s", key)
		}
	}
}
