// Package broker serves byte ranges of ASE's device files to a pipeline on another host, and
// is that pipeline's client. Each side knows the other by the fingerprint of its key.
package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"

	"github.com/syphon-cdc/syphon/internal/config"
)

// Port is the one that a broker listens on by default.
const Port = "7003"

// Devices are the files that a broker serves. They may be used concurrently. Passing faults
// are change.Transient.
type Devices interface {
	Stat(ctx context.Context, path string) (Info, error)
	// Read returns size bytes at each offset. Each range is read until two readings agree,
	// which cannot tell a whole page from one whose writer has stalled half way.
	Read(ctx context.Context, path string, offsets []int64, size int) ([][]byte, error)
	Close()
}

// Info describes a file. Only a regular one can be read.
type Info struct {
	Size    int64
	Regular bool
}

// ErrNotServed means that a path is outside --allow-paths. It does not tell whether the file exists.
var ErrNotServed = errors.New("the broker does not serve it")

// Dialer finds a source's broker. It connects to nothing until the devices are used.
type Dialer func(source *config.Source) (Devices, error)

// Pinned goes by source.logscan.broker, and calls with the identity in stateDir.
func Pinned(stateDir string) Dialer {
	return func(source *config.Source) (Devices, error) {
		address, err := AddressOf(source)
		if err != nil {
			return nil, err
		}
		var pin Fingerprint
		if text := source.LogScan.Broker.Fingerprint; text != "" {
			if pin, err = ParseFingerprint(text); err != nil {
				return nil, config.Errorf(0, "source.logscan.broker.fingerprint: %v; run `syphon broker fingerprint` on the broker's host", err)
			}
		}
		identity := sync.OnceValues(func() (*Identity, error) { return LoadIdentity(stateDir) })
		return NewClient(func(context.Context) (Peer, error) {
			self, err := identity()
			return Peer{Address: address, Fingerprint: pin, Self: self}, err
		}), nil
	}
}

// AddressOf is where a source's broker should be, as ParseAddress gives it.
func AddressOf(source *config.Source) (string, error) {
	address, err := ParseAddress(cmp.Or(source.LogScan.Broker.Address, source.Endpoint.Host), Port)
	if err != nil {
		return "", config.Errorf(0, "source.logscan.broker.address: %v", err)
	}
	return address, nil
}

// ParseAddress takes HOST or HOST:PORT, and gives one spelling of it. With no port of its own
// and no default, that is the host alone.
func ParseAddress(text, defaultPort string) (string, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), defaultPort
	}
	number, err := strconv.ParseUint(port, 10, 16)
	named := host != "" && len(host) <= 253 && strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789.-_") == ""
	switch {
	case !named && net.ParseIP(host) == nil, port+defaultPort != "" && (err != nil || number == 0):
		return "", fmt.Errorf("%.80q is not a host, or HOST:PORT", text)
	case port == "":
		return host, nil
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), nil
}
