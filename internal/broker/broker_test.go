package broker_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/broker"
	"github.com/syphon-cdc/syphon/internal/broker/brokertest"
	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
)

// lab is a broker that allows the folder data, and a host that it trusts.
type lab struct {
	t                  *testing.T
	dir, device, state string
	content            []byte
	options            broker.Options
	pinned             config.Broker
	stop               func()
	// log may be read once the broker has stopped.
	log bytes.Buffer
}

func newLab(t *testing.T, options broker.Options) *lab {
	t.Helper()
	t.Parallel()
	l := &lab{t: t, dir: t.TempDir(), state: t.TempDir(), content: make([]byte, 3<<20+100), options: options}
	_, _ = rand.Read(l.content)
	l.device = l.write("data/data.dat", l.content)
	l.options.StateDir, l.options.Allow = l.path("data/state"), []string{l.path("data")}
	l.options.Trust, l.options.Log = []broker.Fingerprint{l.fingerprint(l.state)}, slog.New(slog.NewTextHandler(&l.log, nil))
	l.pinned.Address = "127.0.0.1:0"
	l.start()
	return l
}

func (l *lab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *lab) path(name string) string { return l.dir + "/" + name }

func (l *lab) write(name string, content []byte) string {
	l.must(os.MkdirAll(filepath.Dir(l.path(name)), 0o700))
	l.must(os.WriteFile(l.path(name), content, 0o600))
	return l.path(name)
}

func (l *lab) fingerprint(state string) broker.Fingerprint {
	identity, err := broker.LoadIdentity(state)
	l.must(err)
	return identity.Fingerprint()
}

func (l *lab) start() {
	s, address, stop, err := brokertest.Serve(l.options, l.pinned.Address)
	l.must(err)
	l.t.Cleanup(stop)
	l.pinned, l.stop = config.Broker{Address: address, Fingerprint: s.Fingerprint().String()}, stop
}

func (l *lab) dial(state string, pinned config.Broker) broker.Devices {
	devices, err := broker.Pinned(state)(&config.Source{LogScan: config.LogScan{Broker: pinned}})
	l.must(err)
	l.t.Cleanup(devices.Close)
	return devices
}

func (l *lab) read(devices broker.Devices, path string, offset int64, size int) error {
	_, err := devices.Read(l.t.Context(), path, []int64{offset}, size)
	return err
}

func (l *lab) fails(err error, transient bool, want string) {
	l.t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || change.IsTransient(err) != transient {
		l.t.Errorf("got %v (transient: %t), want %q (%t)", err, change.IsTransient(err), want, transient)
	}
}

func TestRead(t *testing.T) {
	l := newLab(t, broker.Options{})
	devices, end := l.dial(l.state, l.pinned), int64(len(l.content))
	if info, err := devices.Stat(t.Context(), l.device); err != nil || info != (broker.Info{Size: end, Regular: true}) {
		t.Fatalf("stat gave %+v, %v", info, err)
	}
	// These need several requests, for their number and for their bytes, and are not aligned.
	for size, count := range map[int]int64{7: 1100, 16 << 10: 70, 1 << 20: 1} {
		offsets := []int64{end - int64(size)}
		for i := range count {
			offsets = append(offsets, i*1021)
		}
		ranges, err := devices.Read(t.Context(), l.device, offsets, size)
		l.must(err)
		for i, offset := range offsets {
			if !bytes.Equal(ranges[i], l.content[offset:][:size]) {
				t.Fatalf("the %d bytes at %d differ", size, offset)
			}
		}
	}
	l.fails(l.read(devices, l.device, end-1, 2), false, "a range ends at")
	l.fails(l.read(devices, l.device, -1, 2), false, "no file has the offset")
	l.fails(l.read(devices, l.device, 0, 0), false, "bytes in all")
	l.fails(l.read(devices, l.device, 0, 1<<20+1), false, "bytes in all")
	l.fails(l.read(devices, l.path("data/none"), 0, 1), false, "no such file")
	l.fails(l.read(devices, l.path("data"), 0, 1), false, "not a regular file")
}

func TestRestart_KeepsTheIdentity(t *testing.T) {
	l := newLab(t, broker.Options{})
	devices := l.dial(l.state, l.pinned)
	l.must(l.read(devices, l.device, 0, 1))
	l.stop()
	l.start()
	l.must(l.read(devices, l.device, 0, 1))
	l.stop()
	l.fails(l.read(devices, l.device, 0, 1), true, "start `syphon broker`")

	l.write("data/state/broker/identity.key", nil)
	_, err := broker.Open(l.options)
	l.fails(err, false, "is damaged")
}

func TestTrust_SaysWhatToRun(t *testing.T) {
	l := newLab(t, broker.Options{})
	other := t.TempDir()
	trust := "--trust " + l.fingerprint(other).String()
	l.fails(l.read(l.dial(other, l.pinned), l.device, 0, 1), false, "`syphon broker "+trust+"`")
	l.fails(l.read(l.dial(l.state, config.Broker{Address: l.pinned.Address}), l.device, 0, 1), false, "is not pinned, and has the fingerprint "+l.pinned.Fingerprint)
	l.fails(l.read(l.dial(l.state, config.Broker{Address: l.pinned.Address, Fingerprint: l.fingerprint(other).String()}), l.device, 0, 1), false, "not the one that is pinned")
	_, err := broker.Pinned(l.state)(&config.Source{LogScan: config.LogScan{Broker: config.Broker{Address: l.pinned.Address, Fingerprint: "abc"}}})
	l.fails(err, false, "source.logscan.broker.fingerprint: ")
	if l.stop(); !strings.Contains(l.log.String(), trust) || strings.Contains(l.log.String(), "msg=connected") {
		t.Errorf("the broker's log is:\n%s", &l.log)
	}
}

func TestLimits_Connections(t *testing.T) {
	l := newLab(t, broker.Options{Connections: 1})
	// Strangers do not take the place.
	silent, err := net.Dial("tcp", l.pinned.Address)
	l.must(err)
	defer func() { _ = silent.Close() }()
	l.must(l.read(l.dial(l.state, l.pinned), l.device, 0, 1))
	l.fails(l.read(l.dial(l.state, l.pinned), l.device, 0, 1), true, "--max-connections")
}

func TestLimits_Bytes(t *testing.T) {
	l := newLab(t, broker.Options{Rate: 1})
	devices := l.dial(l.state, l.pinned)
	l.must(l.read(devices, l.device, 0, 1<<20))
	l.fails(l.read(devices, l.device, 0, 1<<20), true, "--max-rate")
}

// A second's requests are taken at once, and then five seconds' may wait.
func TestLimits_Requests(t *testing.T) {
	l := newLab(t, broker.Options{Requests: 1})
	outcomes := make(chan error, 12)
	for range cap(outcomes) {
		devices := l.dial(l.state, l.pinned)
		go func() { outcomes <- l.read(devices, l.device, 0, 1) }()
	}
	var err error
	for i := 0; i < cap(outcomes) && err == nil; i++ {
		err = <-outcomes
	}
	l.fails(err, true, "--max-requests")
}

func TestClient_EndsWithItsContext(t *testing.T) {
	l := newLab(t, broker.Options{})
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	l.must(err)
	defer func() { _ = mute.Close() }()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		conn, err := mute.Accept()
		if cancel(); err == nil {
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
	}()
	if _, err := l.dial(l.state, config.Broker{Address: mute.Addr().String()}).Stat(ctx, l.device); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
