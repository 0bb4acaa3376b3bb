//go:build unix

package broker_test

import (
	"errors"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/syphon-cdc/syphon/internal/broker"
)

func TestPaths(t *testing.T) {
	l := newLab(t, broker.Options{})
	l.write("secret", []byte("s"))
	l.write("data2/secret", []byte("s"))
	l.write("data/state/server/secret.key", []byte("s"))
	l.write("more/log.dat", []byte("l"))
	for name, to := range map[string]string{
		"data/out": "../secret", "data/absolute": l.path("secret"), "data/dangling": "../none", "data/up": "..", "data/to-state": "state",
		"data/in": "data.dat", "data/across": l.path("more/log.dat"), "alias": "more", "inward": "data",
	} {
		l.must(os.Symlink(to, l.path(name)))
	}
	l.must(os.Link(l.path("data/state/broker/identity.key"), l.path("data/key.dat")))
	l.must(unix.Mkfifo(l.path("data/pipe"), 0o600))
	l.stop()
	l.options.Allow = append(l.options.Allow, l.path("alias"))
	l.start()
	devices := l.dial(l.state, l.pinned)

	for _, name := range []string{"data/in", "data/across", "alias/log.dat", "more/log.dat", "data//./data.dat"} {
		l.must(l.read(devices, l.path(name), 0, 1))
	}
	// Each is refused in the same words, whether or not it exists.
	words := map[string]bool{}
	for _, name := range []string{
		"secret", "none", "data2/secret", "data/../secret", "data/../none", "data/out", "data/absolute", "data/dangling", "data/up/secret", "data/up/none",
		"inward/data.dat", "data/key.dat", "data/state/broker/identity.key", "data/state/none", "data/to-state/server/secret.key", "data/to-state/none", "data/data.dat\x00",
	} {
		_, stat := devices.Stat(t.Context(), l.path(name))
		for _, err := range []error{stat, l.read(devices, l.path(name), 0, 1)} {
			if !errors.Is(err, broker.ErrNotServed) {
				t.Fatalf("%q gave %v", name, err)
			}
			_, rest, _ := strings.Cut(err.Error(), `": `)
			words[rest] = true
		}
	}
	if len(words) != 1 {
		t.Errorf("the refusals differ: %v", words)
	}
	l.fails(l.read(devices, "data.dat", 0, 1), false, "--allow-paths")
	l.fails(l.read(devices, l.path("data/pipe"), 0, 1), false, "not a regular file")
	if info, err := devices.Stat(t.Context(), l.path("data/pipe")); err != nil || info.Regular {
		t.Errorf("a pipe gave %+v, %v", info, err)
	}

	for allowed, want := range map[string]string{"/": "every file", l.device: "not a folder", l.path("data/state/broker"): "--state", l.path("none"): "no such"} {
		l.options.Allow = []string{allowed}
		_, err := broker.Open(l.options)
		l.fails(err, false, want)
	}
}

func TestPaths_SwappedWhileRead(t *testing.T) {
	l := newLab(t, broker.Options{})
	l.write("secret", []byte("s"))
	l.write("data/plain", []byte("p"))
	l.must(unix.Mkfifo(l.path("data/pipe"), 0o600))
	var done atomic.Bool
	var swapping sync.WaitGroup
	defer swapping.Wait()
	defer done.Store(true)
	swapping.Go(func() {
		for draft := l.path("data/draft"); !done.Load(); {
			for _, from := range []string{"data/plain", "", "data/plain", "data/pipe"} {
				if from == "" {
					_ = os.Symlink("../secret", draft)
				} else {
					_ = os.Link(l.path(from), draft)
				}
				_ = os.Rename(draft, l.path("data/swapped"))
			}
		}
	})
	devices := l.dial(l.state, l.pinned)
	for served := 0; served < 200; {
		ranges, err := devices.Read(t.Context(), l.path("data/swapped"), []int64{0}, 1)
		if err == nil && string(ranges[0]) != "p" || err != nil && strings.Contains(err.Error(), "cannot be reached") {
			t.Fatalf("got %q, %v", ranges, err)
		} else if err == nil {
			served++
		}
	}
}
