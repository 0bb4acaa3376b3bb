package browser

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/oauth2-proxy/mockoidc"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
	"github.com/syphon-cdc/syphon/internal/sim/kafka"
	"github.com/syphon-cdc/syphon/internal/sim/sqlanywhere"
	"github.com/syphon-cdc/syphon/internal/sim/sqlanywhere/sqlanytest"
)

// TestLogAndCopy shows what only a log capture has, and a copy that is under way.
func TestLogAndCopy(t *testing.T) {
	interfaces := filepath.Join(t.TempDir(), "interfaces")
	l := newLab(t, asesim.Options{Interfaces: interfaces})
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	_, port, _ := net.SplitHostPort(free.Addr().String())
	must(t, os.WriteFile(interfaces, fmt.Appendf(nil, "LAB\n\tquery tcp ether 127.0.0.1 %s\n", port), 0o600))
	l.shop()

	b := l.admin()
	b.click("New pipeline", "YAML")
	b.fill("YAML", l.file("shop", "", "tables: [orders]\ncopy: {rows_per_second: 1, chunk_rows: 2}"))
	b.click("Apply")
	b.see("aside .notice", "sends no password")
	b.fill("Password", "sybase")
	b.click("RepAgent")
	b.fill("Port for the agent", free.Addr().String())
	b.see("textarea", "capture: repagent", port)
	// A password that was typed in the form outlasts the YAML, which has it masked.
	b.fill("YAML", eval[string](b, "document.querySelector('textarea').value.replace('listen:', 'server: LAB\\n    listen:')"))
	b.click("Apply")
	b.holds("probe.control('Apply')") // once it is no longer busy
	b.click("Test connection")
	b.see(".notice.good", "the source is ready")
	b.click("Start")
	b.see(".notice.good", "Both sides are ready")
	b.inspect("wizard-repagent")
	b.click("Create and start")

	b.see(tables, "dbo.orders Copying", "of about 40")
	b.see(".tiles", "Copy", "Log held", "of 10 GB")
	b.holds("document.querySelector('td progress').value > 0")
	b.inspect("overview-copying")
}

// TestAnywhereToKafka has an operator, who comes by single sign-on, use the wizard's other fields.
func TestAnywhereToKafka(t *testing.T) {
	l := newIdleLab(t, asesim.Options{})
	source := sqlanytest.Start(t, sqlanywhere.Options{})
	source.Exec("create table parts (id int not null primary key, label varchar(30) null)", "insert into parts values (1, 'bolt')")
	brokers, err := kafka.Start(kafka.Options{Listen: "127.0.0.1:0", Brokers: 1, SASL: "plain"})
	must(t, err)
	t.Cleanup(brokers.Close)
	provider, err := mockoidc.Run()
	must(t, err)
	t.Cleanup(func() { _ = provider.Shutdown() })
	provider.QueueUser(&mockoidc.MockUser{Subject: "1", PreferredUsername: "otto", Groups: []string{"data"}})
	secret := filepath.Join(l.dir, "secret")
	must(t, os.WriteFile(secret, []byte(provider.ClientSecret), 0o600))
	l.provider, l.flags = provider.Addr(), []string{
		"--allow-client", source.Client, "--oidc-issuer", provider.Issuer(), "--oidc-client", provider.ClientID,
		"--oidc-secret", "${file:" + secret + "}", "--oidc-scope", "profile,groups", "--oidc-operator", "data",
	}
	l.serve()

	b := l.browse()
	b.do(chromedp.Navigate(l.url))
	b.click("Use single sign-on")
	// The page that is leaving cannot be asked.
	b.until(func() string {
		if user, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("probe.text('.who')")); user != "otto operator" {
			return fmt.Sprintf("signed in as %q (%v)", user, err)
		}
		return ""
	})
	b.click("New pipeline")
	b.paste("Host", source.URL())
	b.see(".choices:has(.hint)", "Transaction log")
	b.click("More options")
	b.fill("Folder of SAP’s client", source.Client)
	b.click("Test connection", "Continue", "Choose all shown", "Target", "Kafka")
	b.fill("Brokers", brokers.Addr())
	b.fill("User", kafka.User)
	b.fill("Password", kafka.Password)
	b.choose("Login method", "P")
	b.fill("Prefix of the topics", "stock")
	b.inspect("wizard-kafka")
	b.click("Continue")
	b.see(".notice.good", "Both sides are ready")
	b.click("Create and start")

	b.see(tables, "parts Following 1")
	b.see(".tiles", "Active log")
	if got := b.text(".tabs a"); got != "Overview Live changes Activity Settings" {
		t.Errorf("an operator is offered %s, for a stream", got)
	}
	if records, err := brokers.Records(t.Context(), "stock.demo.dba.parts", kafka.Committed); len(records) != 1 {
		t.Errorf("the topic has %d records (%v), want 1", len(records), err)
	}
}
