package browser

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

// expectDocument fails unless a stored document has each text, whatever its layout.
func (l *lab) expectDocument(name string, texts ...string) {
	l.t.Helper()
	data, err := l.document(name).Document.MarshalJSON()
	must(l.t, err)
	for _, text := range texts {
		if !strings.Contains(string(data), text) {
			l.t.Errorf("the document lacks %s:\n%s", text, data)
		}
	}
}

// TestManyTables chooses among 5,000, over TLS.
func TestManyTables(t *testing.T) {
	web := httptest.NewTLSServer(nil) // for its certificate, which is for 127.0.0.1
	web.Close()
	l := newLab(t, asesim.Options{TLS: &tls.Config{Certificates: web.TLS.Certificates}})
	var script strings.Builder
	for i := range 4999 {
		fmt.Fprintf(&script, "create table %s_%04d (id int not null primary key)\n", []string{"order", "stock", "ledger"}[i%3], i)
	}
	l.ase(script.String() + "create table [" + hostile + "] (id int not null, [<b>note</b>] varchar(9) null)")

	b := l.admin()
	b.click("New pipeline")
	b.paste("Host", "ase://sa:sybase@"+l.source+"/demo")
	b.choose("TLS", "On")
	b.click("Test connection")
	b.see(".findings .bad", "certificate")
	b.upload("CA certificate", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}))
	b.see("main", "Uploaded")
	b.inspect("wizard-tls")
	b.click("Test connection", "Continue")

	b.see("main", "5,000 of 5,000 shown")
	b.click("Choose all shown")
	b.see("main", "5,000 chosen")
	if rows := eval[int](b, "document.querySelectorAll('[role=option]').length"); rows > 60 {
		t.Errorf("the list has %d rows in the page", rows)
	}
	b.click("Clear those shown")
	const search = "Search 5,000 tables, or type a pattern such as dbo.order_*"
	b.click(search)
	b.press(kb.ArrowDown + kb.End + " ")
	b.see("[aria-selected=true]", "dbo.stock_4996")
	b.fill(search, "IMG")
	b.click("dbo." + hostile)
	b.fill(search, "order_000?")
	b.click("Add as a pattern", "dbo.order_0003")
	b.fill(search, "00")
	b.click("Only chosen")
	b.see("main", "3 of 5,000 shown, 5 chosen")
	b.inspect("wizard-tables")

	b.click("Continue")
	b.see("main", "With no key it is copied once", "<b>note</b>")
	b.click("id is in the key")
	b.gone("main .notice")
	b.click("dbo.order_0006")
	b.fill("Target table", "sixth")
	b.see("pre[aria-label=DDL]", "sixth")

	b.click("Hosts")
	b.see("dialog", "Leave without saving?")
	b.click("Stay", "Continue", "SQLite")
	b.fill("File", "copy.db")
	b.click("Continue", "Save without starting")
	b.see(".page-header", "demo", "Stopped", "copy.db")
	l.expectDocument("demo", `{"name":"dbo.stock_4996"}`, `"key":["id"]`, `{"name":"order_000?"}`, `"except":["dbo.order_0003"]`,
		`{"name":"dbo.order_0006","target":"sixth"}`, "BEGIN CERTIFICATE")
}

// TestEdit imports a pipeline with keys that the wizard has no field for, changes it in each
// way, and moves it by an export.
func TestEdit(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.shop()
	file := fmt.Sprintf(`name: shop
source: {url: 'ase://sa:sybase@%s/demo', lock_wait: 3s}
targets: ['%s', {name: events, url: 'jsonl:events.jsonl'}]
copy: {chunk_rows: 777}
tables: [{name: 'dbo.cust*', trim: true}]
`, l.source, l.pgURL)
	b := l.admin()
	b.click("Import YAML")
	b.fill("YAML", strings.Replace(file, "copy:", "kopy:", 1))
	b.click("Import")
	b.see("dialog .problem", "kopy")
	b.holds("(e => e.value.slice(e.selectionStart, e.selectionEnd))(document.activeElement) === 'kopy: {chunk_rows: 777}'")
	b.inspect("import")
	b.upload("Choose file", []byte(file))
	b.see("dialog textarea", "copy:")
	b.click("Import", "Start")
	b.see(tables, "dbo.customers postgres Following", "dbo.customers events Following")

	b.click("More actions", "Edit", "YAML")
	b.see("textarea", "chunk_rows: 777", "${kept}")
	b.fill("YAML", eval[string](b, "document.querySelector('textarea').value")+"verify: {watch: 1m}\n")
	b.click("Save")
	b.see(".toast.bad", "not applied")
	b.click("Dismiss", "Apply")
	b.holds("/verify:\\s+watch: 1m/.test(probe.text('textarea'))")
	b.click("Continue", "dbo.orders")
	b.see("textarea", "dbo.orders")
	b.click("Target", "2. events")
	b.holds("probe.control('File')?.value === 'events.jsonl'")
	b.inspect("wizard-yaml")
	b.click("Continue")
	b.see(".notice.good", "Both sides are ready")
	b.click("Save and restart")
	l.untilTarget("select count(*) from orders", "40")
	l.expectDocument("shop", `"lock_wait":"3s"`, `"chunk_rows":777`, `{"name":"dbo.cust*","trim":true}`, `"name":"events"`, `"watch":"1m"`)

	b.click("Settings")
	b.see("textarea", "777")
	b.fill("YAML", strings.Replace(l.document("shop").YAML, "777", "888", 1))
	b.click("Save")
	b.see(".toast", "Saved")
	l.expectDocument("shop", `"chunk_rows":888`)
	b.click("Run check")
	b.see("main", "Both sides are ready")
	b.inspect("settings")
	exported := b.download("Export YAML")
	if strings.Contains(string(exported), "sybase") {
		t.Errorf("the export has the password:\n%s", exported)
	}

	b.click("Remove pipeline…", "Leave them", "Remove pipeline", "Import YAML")
	b.upload("Choose file", exported)
	b.see("dialog textarea", "888")
	b.click("Import")
	b.see("main", "sends no password")
	b.fill("Password", "sybase")
	b.click("Start")
	b.see(".notice.good", "Both sides are ready")
	l.ase("insert orders values (70, 1, 'between', 1, '2020-03-04')")
	b.click("Create and start")
	l.untilTarget("select status from orders where id = 70", "between")
}
