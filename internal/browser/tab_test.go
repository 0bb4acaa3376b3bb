package browser

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

//go:embed testdata/probe.js
var probe string

const wide, narrow, high = 1280, 390, 860

// tab has cookies of its own, and is on a lab's pages. Its test fails on any error in the console, which
// includes a breach of the content policy, and on any request to another origin.
type tab struct {
	*lab
	ctx context.Context

	mu       sync.Mutex
	faults   []string
	requests int
}

func (l *lab) browse() *tab {
	l.t.Helper()
	b := &tab{lab: l}
	ctx, cancel := chromedp.NewContext(browser, chromedp.WithNewBrowserContext(), chromedp.WithListener(b.listener(l.url)))
	b.ctx = ctx
	l.t.Cleanup(func() {
		if l.t.Failed() && *screenshots != "" {
			b.save("failed-" + l.t.Name())
		}
		cancel()
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, fault := range b.faults {
			l.t.Error(fault)
		}
	})
	b.do(chromedp.EmulateViewport(wide, high))
	send(b, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: probe})
	send(b, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	b.prefer("light")
	return b
}

// admin is a browser that has followed the admin's sign-in link.
func (l *lab) admin() *tab {
	l.t.Helper()
	b := l.browse()
	b.do(chromedp.Navigate(anyURL.FindString(l.user("link", "admin"))))
	b.click("Not now")
	return b
}

func (b *tab) listener(origin string) func(any) {
	return func(event any) {
		b.mu.Lock()
		defer b.mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			b.faults = append(b.faults, "uncaught: "+e.ExceptionDetails.Text+" "+e.ExceptionDetails.Exception.Description)
		case *runtime.EventConsoleAPICalled:
			b.faults = append(b.faults, fmt.Sprintf("the page called console.%s", e.Type))
		case *log.EventEntryAdded:
			// The browser logs each refusal of the API's, which tests provoke, and each call to a server that is down.
			expected := e.Entry.Source == log.EntrySourceNetwork && strings.HasPrefix(e.Entry.URL, origin+"/api/") && !strings.Contains(e.Entry.Text, "status of 500")
			if !expected && (e.Entry.Level == log.EntryLevelError || e.Entry.Level == log.EntryLevelWarning) {
				b.faults = append(b.faults, fmt.Sprintf("console: %s %s", e.Entry.Text, e.Entry.URL))
			}
		case *network.EventRequestWillBeSent:
			if b.requests++; !strings.HasPrefix(e.Request.URL, origin+"/") && !strings.HasPrefix(e.Request.URL, cmp.Or(b.provider, origin)+"/") {
				b.faults = append(b.faults, "a request to "+e.Request.URL)
			}
		}
	}
}

func (b *tab) requestCount() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.requests
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

func send[P, R any](b *tab, command cdp.Command[P, R], params P) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, command, params)
	must(b.t, err)
}

// script is JavaScript with its arguments as literals.
func script(format string, args ...string) string {
	literals := make([]any, len(args))
	for i, arg := range args {
		literals[i], _ = json.Marshal(arg)
	}
	return fmt.Sprintf(format, literals...)
}

func eval[T any](b *tab, format string, args ...string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script(format, args...), chromedp.EvalAwaitPromise))
	must(b.t, err)
	return value
}

func (b *tab) until(pending func() string) {
	b.t.Helper()
	if reason := wait(pending); reason != "" {
		b.t.Fatalf("gave up waiting: %s\nthe page says: %.2500s", reason, b.text("body"))
	}
}

// holds waits for a condition in JavaScript.
func (b *tab) holds(format string, args ...string) {
	b.t.Helper()
	b.until(func() string {
		if eval[bool](b, "Boolean("+format+")", args...) {
			return ""
		}
		return script(format, args...)
	})
}

// open goes to an address within the pages.
func (b *tab) open(route string) {
	b.t.Helper()
	eval[string](b, "location.hash = %s", route)
}

func (b *tab) text(selector string) string {
	b.t.Helper()
	return eval[string](b, "probe.text(%s)", selector)
}

// see waits for each text, in the visible elements of a selector.
func (b *tab) see(selector string, texts ...string) {
	b.t.Helper()
	b.until(func() string {
		shown := b.text(selector)
		if i := slices.IndexFunc(texts, func(text string) bool { return !strings.Contains(shown, text) }); i >= 0 {
			return fmt.Sprintf("%s lacks %q: %.600q", selector, texts[i], shown)
		}
		return ""
	})
}

// gone waits until a selector has nothing that is visible.
func (b *tab) gone(selector string) {
	b.t.Helper()
	b.holds("![...document.querySelectorAll(%s)].some(e => e.checkVisibility())", selector)
}

// click waits for each control in turn, by its label, and clicks it with the mouse.
func (b *tab) click(names ...string) {
	b.t.Helper()
	type point struct {
		X       float64 `json:"x"`
		Y       float64 `json:"y"`
		Problem string  `json:"problem"`
	}
	for _, name := range names {
		b.until(func() string {
			at := eval[point](b, "probe.aim(%s)", name)
			if at.Problem != "" {
				return at.Problem
			}
			b.do(chromedp.MouseClickXY(at.X, at.Y))
			// This fails only if the click has led to another document.
			if missed, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean(probe.aimed)")); missed {
				return name + " keeps moving"
			}
			return ""
		})
	}
}

func (b *tab) press(keys string, modifiers ...chromedp.Modifier) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys, chromedp.KeyModifiers(modifiers...)))
}

// fill replaces a field's text. A short one is typed key by key.
func (b *tab) fill(label, text string) {
	b.t.Helper()
	b.click(label)
	eval[bool](b, "document.activeElement.select(), true")
	switch {
	case text == "":
		b.press(kb.Backspace)
	case len(text) <= 12:
		b.press(text)
	default:
		send(b, input.InsertText, input.InsertTextParams{Text: text})
	}
}

// choose picks from a list by typing the start of an option.
func (b *tab) choose(label, option string) {
	b.t.Helper()
	b.holds("probe.control(%s)?.focus() ?? probe.control(%[1]s)", label)
	b.press(option)
	b.holds("probe.control(%s)?.selectedOptions[0].text.startsWith(%s)", label, option)
}

// paste pastes into a field, without the system's clipboard, which tests would share.
func (b *tab) paste(label, text string) {
	b.t.Helper()
	b.click(label)
	eval[bool](b, `{ const clipboardData = new DataTransfer(); clipboardData.setData('text', %s);
		document.activeElement.dispatchEvent(new ClipboardEvent('paste', {clipboardData, cancelable: true})) }`, text)
}

func (b *tab) upload(label string, content []byte) {
	b.t.Helper()
	path := filepath.Join(b.t.TempDir(), "upload")
	must(b.t, os.WriteFile(path, content, 0o600))
	b.holds("probe.control(%s)", label)
	b.do(chromedp.SetUploadFiles(script("input[type=file][aria-label=%s]", label), []string{path}))
}

// download clicks a link, and returns the file that the browser saves.
func (b *tab) download(label string) (content []byte) {
	b.t.Helper()
	dir := b.t.TempDir()
	_, err := chromedp.CallBrowser(b.ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{
		Behavior: "allow", DownloadPath: dir, BrowserContextID: chromedp.FromContext(b.ctx).BrowserContextID,
	})
	must(b.t, err)
	b.click(label)
	b.until(func() string {
		if names, _ := filepath.Glob(filepath.Join(dir, "*.yaml")); len(names) == 1 {
			content, _ = os.ReadFile(names[0])
		}
		if len(content) == 0 {
			return "no YAML file has been saved"
		}
		return ""
	})
	return content
}

// prefer sets the system's colour scheme.
func (b *tab) prefer(scheme string) {
	b.t.Helper()
	send(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{
		{Name: "prefers-color-scheme", Value: scheme},
		{Name: "prefers-reduced-motion", Value: "reduce"}, // without a GPU, a spinner takes a core
	}})
}

// inspect holds the page to the rules for all pages, on a wide screen and a narrow one.
func (b *tab) inspect(name string) {
	b.t.Helper()
	for _, width := range []int64{narrow, wide} {
		b.do(chromedp.EmulateViewport(width, high))
		for _, fault := range eval[[]string](b, "new Promise(requestAnimationFrame).then(() => probe.faults())") {
			b.t.Errorf("%s, %d wide: %.300s", name, width, fault)
		}
		if *screenshots != "" && width == narrow {
			b.save(name + "-narrow")
		}
	}
	if *screenshots != "" {
		b.prefer("dark")
		b.save(name + "-dark")
		b.prefer("light")
		b.save(name)
	}
}

func (b *tab) save(name string) {
	b.t.Helper()
	eval[bool](b, "scrollTo(0, 0), true")
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	must(b.t, err)
	must(b.t, os.MkdirAll(*screenshots, 0o755))
	must(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
}
