// Package brokertest runs real brokers on loopback, for tests and benchmarks.
package brokertest

import (
	"context"
	"log/slog"
	"net"
	"os"
	"sync"
	"testing"

	"github.com/syphon-cdc/syphon/internal/broker"
	"github.com/syphon-cdc/syphon/internal/config"
)

// Start runs a broker until the test ends. It trusts the identity in stateDir, and serves the
// allowed folders, which must exist.
func Start(t testing.TB, stateDir string, allow ...string) config.Broker {
	t.Helper()
	pinned, stop, err := Run(stateDir, allow...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	return pinned
}

// Run is Start for a program that is not a test.
func Run(stateDir string, allow ...string) (pinned config.Broker, stop func(), err error) {
	caller, err := broker.LoadIdentity(stateDir)
	if err != nil {
		return pinned, nil, err
	}
	own, err := os.MkdirTemp("", "broker")
	if err != nil {
		return pinned, nil, err
	}
	s, address, end, err := Serve(broker.Options{StateDir: own, Allow: allow, Trust: []broker.Fingerprint{caller.Fingerprint()}}, "127.0.0.1:0")
	if err != nil {
		_ = os.RemoveAll(own)
		return pinned, nil, err
	}
	return config.Broker{Address: address, Fingerprint: s.Fingerprint().String()}, func() {
		end()
		_ = os.RemoveAll(own)
	}, nil
}

// Serve runs a broker with any options. One that is stopped can be served again at the address that it had.
func Serve(options broker.Options, listen string) (s *broker.Server, address string, stop func(), err error) {
	if options.Log == nil {
		options.Log = slog.New(slog.DiscardHandler)
	}
	if s, err = broker.Open(options); err != nil {
		return nil, "", nil, err
	}
	listener, err := net.Listen("tcp", listen)
	if err != nil {
		s.Close()
		return nil, "", nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { s.Serve(ctx, listener) })
	return s, listener.Addr().String(), sync.OnceFunc(func() {
		cancel()
		serving.Wait()
		s.Close()
	}), nil
}
