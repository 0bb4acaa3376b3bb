package browser

import (
	"net"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

const tables = "table[aria-label=Tables]"

// TestMigration goes from an empty server to a cutover, and leaves nothing behind.
func TestMigration(t *testing.T) {
	l := newLab(t, asesim.Options{})
	l.shop()
	l.ase("exec sp_addlogin syphon, 'Secret123'\ngo\nexec sp_adduser syphon")
	b := l.admin()
	b.see("main", "No pipelines yet")
	b.inspect("pipelines-empty")
	b.click("Create the first")
	for _, step := range []func(*tab){connectSource, mapTables, chooseTarget, watch, control, verifyAndRepair, runQueries, cutOver, removePipeline} {
		step(b)
	}
}

func connectSource(b *tab) {
	host, port, _ := net.SplitHostPort(b.source)
	b.fill("Host", host)
	b.fill("Port", port)
	b.fill("Database", "demo")
	b.fill("User", "syphon")
	b.fill("Password", "wrong")
	b.press(kb.Enter)
	b.see(".findings .bad", "Login failed")

	b.fill("Password", "Secret123")
	b.gone(".findings")
	b.click("Test connection")
	b.see(".findings .bad pre", "grant")
	b.inspect("wizard-source-failed")
	b.ase(eval[string](b, "[...document.querySelectorAll('.findings .bad pre')].map(e => e.textContent).join('\\ngo\\n')"))
	b.click("Test again")
	b.see(".notice.good", "the source is ready")
	b.inspect("wizard-source")
	b.click("Continue")
}

func mapTables(b *tab) {
	b.click("Choose all shown")
	b.see("main", "2 chosen")
	b.click("Continue")
	b.see("pre[aria-label=DDL]", "customers", "card")
	b.click("Copy card")
	b.fill("Target name of name", "full_name")
	b.fill("Target type of name", "text")
	b.holds(`/full_name"? text/.test(probe.text('pre')) && !probe.text('pre').includes('card')`)
	b.inspect("wizard-columns")

	b.click("dbo.orders")
	b.see("pre[aria-label=DDL]", "numeric(19,4)")
	b.fill("Target name of status", "amount")
	b.see(".notice.bad", "amount")
	b.fill("Target name of status", "")
	b.gone(".notice.bad")
	b.click("Continue")
}

func chooseTarget(b *tab) {
	b.pg(`create table orders (id int primary key, customer_id int not null, status varchar(40) not null, amount numeric(19,4) not null, placed timestamp not null);
		insert into orders values (999, 1, 'stale', 0, now())`)
	b.paste("Host", b.pgURL)
	b.holds("probe.control('User').value === 'postgres' && probe.control('TLS').selectedOptions[0].text.endsWith('sslmode=disable')")
	b.choose("TLS", "Of")
	b.click("Go on past a row that the target refuses")
	b.inspect("wizard-target")
	b.click("Continue")

	b.holds("probe.control('Name')?.value === 'demo'")
	b.fill("Name", "shop 1")
	b.see(".findings .bad", "orders")
	b.inspect("wizard-start-failed")
	b.click("Empty it first")
	b.see(".notice.good", "Both sides are ready")
	b.inspect("wizard-start")
	b.click("Create and start")
	b.see("dialog", "are lost")
	b.click("Go ahead")
	b.see(".page-header", "shop 1", "Healthy")
	b.untilTarget("select count(*), max(id) from orders", "40|40")
	b.untilTarget("select * from customers where id = 1", "1|Customer 1")
}

func watch(b *tab) {
	b.see(tables, "dbo.customers Following 40", "dbo.orders Following 40")
	b.click("Live changes")
	b.see("main", "Waiting for changes")
	// Recording begins a moment after the page has asked for it.
	b.until(func() string {
		if b.ase("update orders set amount = amount + 1 where id = 1"); b.text("main table") == "" {
			return "no change is shown"
		}
		return ""
	})
	b.ase("update orders set status = '" + hostile + "' where id = 3 delete orders where id = 4 insert customers values (41, 'New', null)")
	b.see("main table", "Update", hostile, "Delete", "id=4", "Insert")
	b.inspect("changes")
	b.fill("Only this table", "dbo.customers")
	b.press(kb.Enter)
	b.holds("probe.text('main table').includes('id=41') && !probe.text('main table').includes('dbo.orders')")

	b.click("Overview")
	b.holds(`/^Rate.*peak (?!0$)/.test(document.querySelector('.plot')?.ariaLabel) && document.querySelector('.plot .line').getTotalLength() > 10`)
	eval[bool](b, "document.querySelector('.plot').focus(), true")
	b.press(kb.ArrowLeft)
	b.see(".reading", " at ")
}

func control(b *tab) {
	b.click("Actions for dbo.orders", "Pause")
	b.see(tables, "dbo.orders Paused")
	b.click("Select dbo.orders")
	eval[bool](b, "getSelection().selectAllChildren(document.querySelector('tbody strong')), true")
	selected := eval[string](b, "String(getSelection())")
	b.ase("insert orders values (50, 1, 'held', 1, '2020-03-04')")
	b.see(".tiles", "Backlog 1 ")
	if !eval[bool](b, "document.activeElement.ariaLabel === 'Select dbo.orders' && document.activeElement.checked && String(getSelection()) === %s", selected) {
		b.t.Error("new figures have taken the focus or the selection")
	}
	if got := b.pg("select count(*) from orders where id = 50"); got != "0" {
		b.t.Error("a paused table was written")
	}
	b.inspect("overview-paused")
	b.click("Resume")
	b.untilTarget("select status from orders where id = 50", "held")

	b.pg("delete from orders where id < 20")
	b.click("Reload…")
	b.see("dialog", "Reload dbo.orders?", "is emptied")
	b.inspect("reload")
	b.press(kb.Escape)
	b.gone("dialog")
	b.holds("probe.name(document.activeElement) === 'Reload…'")
	b.press(kb.Enter)
	b.click("Reload")
	b.untilTarget("select count(*) from orders", "40")
	b.see(tables, "dbo.orders Following")
}

func verifyAndRepair(b *tab) {
	b.pg("update orders set status = 'wrong' where id = 7; delete from orders where id = 8")
	b.open("#/pipelines/shop%201/verify")
	b.click("Verify now")
	b.see("table[aria-label='Differing rows']", "id=7 dbo.orders Different in status", "id=8 dbo.orders Missing")
	b.inspect("verify")
	b.click("Repair")
	b.see("main .notice.good", "Repaired 2 rows")
	b.untilTarget("select status from orders where id in (7, 8)", "new new")
}

func runQueries(b *tab) {
	b.click("Query")
	b.fill("SQL", "select id, status, null as nothing from orders where id > 2 order by id")
	b.fill("Row limit", "3")
	b.click("Run query")
	b.see(".result", "3 "+hostile+" NULL", "The first 3 rows")
	b.inspect("query")
	b.choose("Database", "T")
	b.fill("SQL", "select full_name from customers where id = 41")
	b.press(kb.Enter, chromedp.ModifierCtrl)
	b.see(".result", "full_name New 1 row")
	b.fill("SQL", "delete from customers")
	b.click("Run query")
	b.holds("/select/i.test(probe.text('.problem'))")
	b.gone(".result")
}

func cutOver(b *tab) {
	b.click("Cutover")
	b.see("table[aria-label='Not carried over']", "count_orders")
	b.click("Prepare")
	b.see("main .notice.good", "Preparation for cutover done")
	b.untilTarget("select count(*) from pg_indexes where indexname like '%by_customer%'", "1")
	b.inspect("cutover")
	b.click("Cut over…", "Cut over")
	b.see("main .notice.good", "The cutover is complete")
	b.see(".page-header", "Finished")
	b.click("Undo…")
	b.see("dialog", "is lost")
	b.click("Cancel", "Activity")
	b.see("table[aria-label=Jobs]", "Cutover", "Repair", "Verify")
	b.inspect("activity")
}

func removePipeline(b *tab) {
	b.click("More actions", "Remove pipeline…")
	b.inspect("remove")
	b.click("Remove pipeline")
	b.see("main", "No pipelines yet")
	b.ase("if exists (select 1 from sysobjects where name like 'syphon%') raiserror 20001 'objects are left on the source'")
	b.open("#/pipelines/shop%201")
	b.see("main", "There is no such pipeline")
	b.click("Audit log")
	b.see("main table", "admin", "shop 1", "Done")
	if strings.Contains(b.text("main"), "Secret123") {
		b.t.Error("the audit log shows a password")
	}
	b.inspect("audit")
}
