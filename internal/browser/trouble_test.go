package browser

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/syphon-cdc/syphon/internal/server/api"
	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

// TestTrouble mends a pipeline with the buttons that its faults offer.
func TestTrouble(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.shop()
	l.start(l.file("shop", "", "tables: [customers, {name: orders, on_refused: set_aside}]"))
	l.call("POST", "/pipelines", api.NewPipeline{Text: api.Text{YAML: l.file("idle", "", "tables: [orders]")}}, nil)
	b := l.admin()
	b.see("section[aria-label=Healthy]", "shop")

	l.pg("alter table orders add constraint cheap check (amount < 1000); alter table customers add constraint plain check (name not like '<%')")
	l.ase("insert orders values (60, 1, '" + hostile + "', 5000, '2020-03-04') insert customers values (60, '" + hostile + "', null)")
	b.see("section[aria-label=Failing]", "shop", "dbo.customers")
	b.see("section[aria-label=Stopped]", "idle")
	b.inspect("pipelines")
	b.click("shop")
	b.see(tables, "dbo.customers", "Stopped", "1 row set aside")
	b.inspect("overview-failing")
	b.choose("State", "S")
	b.holds("!probe.text(%s).includes('dbo.orders')", tables)

	b.open("#/notifications")
	b.see(".notifications .bad", "dbo.customers", "plain")
	b.inspect("notifications")
	l.pg("alter table customers drop constraint plain")
	b.click("Resume")
	l.untilTarget("select name from customers where id = 60", hostile)
	b.see(".notifications .good", "dbo.customers", "passed")

	b.open("#/pipelines/shop/set-aside")
	b.see("main table", "id=60", "cheap", hostile)
	b.inspect("set-aside")
	b.click("Retry all")
	b.see(".toast.bad", "still refuses 1")
	l.pg("alter table orders drop constraint cheap")
	b.click("Retry all")
	b.see("main", "No rows are set aside")
	l.untilTarget("select status from orders where id = 60", hostile)

	b.click("Overview", "Actions for dbo.customers")
	b.press(kb.ArrowUp + kb.Enter)
	b.see("dialog", "Remove dbo.customers from the pipeline?")
	b.click("Remove")
	b.see(".tiles", "Tables 1 ")
	if yaml := l.document("shop").YAML; strings.Contains(yaml, "customers") {
		t.Errorf("the table is still in the document:\n%s", yaml)
	}

	b.click("Stop", "Stop pipeline")
	b.see(".page-header", "Stopped")
	l.ase("insert orders values (61, 1, 'while stopped', 1, '2020-03-04')")
	b.click("Start")
	l.untilTarget("select status from orders where id = 61", "while stopped")
}

func TestLostServer(t *testing.T) {
	l := newLab(t, asesim.Options{})
	b := l.admin()
	b.click("Hosts")
	b.see("main table", "this one", "Active")
	b.inspect("hosts")
	b.click("Pipelines")
	b.see("main", "No pipelines yet")

	l.kill()
	b.see(".banner", "The server does not answer")
	b.see("main", "No pipelines yet")
	b.inspect("lost")
	l.serve()
	b.gone(".banner")

	// A headless browser never hides a tab, so the page is told that it has.
	const hide = "Object.defineProperty(document, 'hidden', {configurable: true, value: Boolean(%s)}), document.dispatchEvent(new Event('visibilitychange'))"
	eval[bool](b, hide, "yes")
	l.call("POST", "/pipelines", api.NewPipeline{Text: api.Text{YAML: l.file("meanwhile", "", "tables: [orders]")}}, nil)
	before := b.requestCount()
	time.Sleep(3500 * time.Millisecond) // longer than any poll of this page
	if made := b.requestCount() - before; made > 0 {
		t.Errorf("a hidden tab made %d requests", made)
	}
	eval[bool](b, hide, "")
	b.see("main", "meanwhile")
}

// TestTwoTargets keeps one target's verdict from being shown as the other's.
func TestTwoTargets(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.shop()
	l.start(fmt.Sprintf("name: shop\nsource: {url: 'ase://sa:sybase@%s/demo'}\ntargets: ['sqlite:copy.db', '%s']\ntables: [orders]", l.source, l.pgURL))
	b := l.admin()
	b.click("shop")
	b.see(tables, "dbo.orders postgres Following", "dbo.orders sqlite Following")
	l.pg("delete from orders where id = 20")
	b.click("Verify", "Verify now")
	b.see("main .notice.good", "is equal")
	b.choose("Target", "p")
	b.see("main", "Not verified yet")
	b.click("Verify now", "Repair")
	l.untilTarget("select count(*) from orders", "40")
}
