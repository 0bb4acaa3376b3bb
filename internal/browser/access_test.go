package browser

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/syphon-cdc/syphon/internal/server/api"
	asesim "github.com/syphon-cdc/syphon/internal/sim/ase"
)

// TestAccess has an admin invite a viewer, who then signs in both ways.
func TestAccess(t *testing.T) {
	const password = "a long enough password"
	l := newLab(t, asesim.Options{})
	l.shop()
	l.start(l.file("shop", "", "tables: [orders]"))
	b := l.admin()
	history, err := chromedp.Run(b.ctx, chromedp.NavigationEntries())
	must(t, err)
	checkHistory(t, history.Entries)
	manageTokens(b)

	b.click("Users", "Add a user")
	b.fill("Name", "vera")
	b.inspect("add-user")
	b.click("Add user")
	b.see("dialog", "Sign-in link for vera")
	link := b.text("dialog pre")
	b.click("Done")
	b.see("main table", "vera Viewer Link only")
	b.inspect("users")
	b.click("Sign out")
	b.see("h1", "Sign in")

	b.open(link[strings.Index(link, "#"):])
	b.fill("New password", password)
	b.fill("New password again", password+"!")
	b.click("Set password")
	b.see("dialog", "differ")
	b.fill("New password again", password)
	b.click("Set password")
	b.gone("dialog")
	b.click("Sign out")
	b.see("h1", "Sign in")
	b.open(link[strings.Index(link, "#"):])
	b.see(".notice.bad", "link")
	b.open("#/sign-in?error=no_role")
	b.see(".notice.bad", "has no role")

	// Signing in, by keys alone, leads to the page that was asked for.
	b.open("#/pipelines/shop")
	b.gone(".notice")
	b.press("vera" + kb.Tab + "wrong" + kb.Enter)
	b.see(".problem", "password")
	b.inspect("sign-in")
	b.fill("Password", password)
	b.press(kb.Enter)
	lookAsViewer(b)

	l.call("PATCH", "/users/vera", api.UserChange{Disabled: new(true)}, nil)
	b.see("h1", "Sign in")
}

func checkHistory(t *testing.T, entries []*page.NavigationEntry) {
	t.Helper()
	for _, entry := range entries {
		if strings.Contains(entry.URL, "link") {
			t.Errorf("the history has %s", entry.URL)
		}
	}
}

func manageTokens(b *tab) {
	b.click("admin", "New token")
	b.fill("Label", hostile)
	b.click("Create token")
	b.see("dialog", "Copy the token now")
	secret := b.text("dialog pre")
	expect := func(want int) {
		b.t.Helper()
		request, err := http.NewRequest("GET", b.url+"/api/v1/pipelines", nil)
		must(b.t, err)
		request.Header.Set("Authorization", "Bearer "+secret)
		response, err := http.DefaultClient.Do(request)
		must(b.t, err)
		if must(b.t, response.Body.Close()); response.StatusCode != want {
			b.t.Errorf("the token gets %s, want %d", response.Status, want)
		}
	}
	expect(http.StatusOK)
	b.click("Done")
	b.see("main table", hostile+" admin Viewer")
	b.inspect("account")
	b.click("Revoke "+hostile, "Revoke token")
	b.gone("dialog")
	expect(http.StatusUnauthorized)
}

func lookAsViewer(b *tab) {
	b.see(tables, "dbo.orders Following")
	b.inspect("overview-viewer")
	if got := b.text(".tabs a, .sidebar nav a"); got != "Pipelines Notifications Hosts Overview Activity" {
		b.t.Errorf("a viewer is offered %s", got)
	}
	b.gone("main :is(button, summary, [type=checkbox])")
	b.open("#/pipelines/shop/query")
	b.see("main", "This tab is not available")
	b.open("#/new")
	b.see("main", "This page is for operators")

	const dark = "getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 64"
	b.holds("!(" + dark + ")")
	b.prefer("dark")
	b.holds(dark)
	b.click("Theme: system")
	b.do(chromedp.Reload())
	b.holds("probe.control('Theme: light') && !(" + dark + ")")
}
