package browser

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/syphon-cdc/syphon/internal/pgtest"

	// The program is built by the go command, so this ties the cached test result to its code.
	_ "github.com/syphon-cdc/syphon/internal/server"
)

var (
	patience    = flag.Duration("patience", time.Minute, "how long a test waits before it fails")
	screenshots = flag.String("screenshots", "", "a folder to save screenshots in")
)

// program is the path of the syphon under test.
var program string

// browser is the Chromium that all tests have their tabs in.
var browser context.Context

func TestMain(m *testing.M) { os.Exit(buildAndRun(m)) }

func buildAndRun(m *testing.M) int {
	// The tests mostly wait for a page's next poll, so more run at once than a small machine has cores.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	dir, err := os.MkdirTemp("", "syphon-browser-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer func() { _ = os.RemoveAll(dir) }()
	program = filepath.Join(dir, "syphon")
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, "../../cmd/syphon").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "build: %v\n%s", err, out)
		return 1
	}
	stop, err := startBrowser()
	defer stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "start Chromium:", err)
		return 1
	}
	return pgtest.Main(m)
}

// startBrowser leaves browser nil if there is no Chromium. It can reach only loopback.
func startBrowser() (stop func(), err error) {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
			chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(time.Minute),
			// Each window would otherwise load the address bar's own pages.
			chromedp.Flag("disable-features", "Translate,WebUIOmniboxPopup,WebUIOmniboxAimPopup"),
			chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
			chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0))...)
		browser, _ = chromedp.NewContext(allocator)
		return stop, chromedp.Do(browser)
	}
	return func() {}, nil
}

// needBrowser skips the test without one, but fails it in CI.
func needBrowser(t *testing.T) {
	t.Helper()
	if browser == nil && os.Getenv("CI") == "true" {
		t.Fatal("chromium is not installed; run make test-deps")
	} else if browser == nil {
		t.Skip("chromium is not installed; run make test-deps")
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wait calls pending until it returns "", and otherwise returns what it last did.
func wait(pending func() string) string {
	deadline := time.Now().Add(*patience)
	for {
		reason := pending()
		if reason == "" || time.Now().After(deadline) {
			return reason
		}
		time.Sleep(30 * time.Millisecond)
	}
}
