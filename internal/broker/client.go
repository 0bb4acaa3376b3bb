package broker

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
)

// callTimeout bounds a request, with the connecting that it needs.
const callTimeout = 30 * time.Second

// Peer is a broker, and who calls it.
type Peer struct {
	Address     string
	Fingerprint Fingerprint
	Self        *Identity
	// Joined is set if a server has approved it, and not a file, which changes the advice in errors.
	Joined bool
}

type client struct {
	find func(context.Context) (Peer, error)
	// open ends with Close, and so does a request under way.
	open  context.Context
	close context.CancelFunc

	mu   sync.Mutex
	peer Peer
	conn net.Conn
}

// NewClient calls find before every request, one at a time, so a broker that is no longer
// wanted is asked nothing more.
func NewClient(find func(context.Context) (Peer, error)) Devices {
	c := &client{find: find}
	c.open, c.close = context.WithCancel(context.Background())
	return c
}

func (c *client) Stat(ctx context.Context, path string) (Info, error) {
	body, err := c.call(ctx, &request{op: opStat, path: path}, statBody)
	if err != nil {
		return Info{}, err
	}
	return Info{Size: int64(binary.BigEndian.Uint64(body)), Regular: body[8] == 1}, nil
}

func (c *client) Read(ctx context.Context, path string, offsets []int64, size int) ([][]byte, error) {
	ranges := make([][]byte, 0, len(offsets))
	for part := range slices.Chunk(offsets, min(max(mostBytes/max(size, 1), 1), mostRanges)) {
		body, err := c.call(ctx, &request{op: opRead, path: path, size: size, offsets: part}, size*len(part))
		if err != nil {
			return nil, err
		}
		ranges = slices.AppendSeq(ranges, slices.Chunk(body, size))
	}
	return ranges, nil
}

func (c *client) Close() {
	c.close()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hangUp()
}

func (c *client) hangUp() {
	if c.conn != nil {
		_ = c.conn.Close() // nothing was being written
		c.conn = nil
	}
}

func (c *client) call(ctx context.Context, r *request, want int) ([]byte, error) {
	if err := r.check(); err != nil {
		return nil, fmt.Errorf("device %.200q: %w", r.path, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open.Err() != nil {
		return nil, fmt.Errorf("device %q: %w", r.path, net.ErrClosed)
	}
	peer, err := c.find(ctx)
	if err != nil || peer != c.peer {
		c.hangUp()
	}
	if c.peer = peer; err != nil {
		return nil, err
	}
	bounded, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	defer context.AfterFunc(c.open, cancel)()
	reused := c.conn != nil
	body, err := c.exchange(bounded, r, want)
	if err != nil && reused && c.conn == nil && bounded.Err() == nil {
		// A broker closes idle connections, and asking twice does no harm.
		body, err = c.exchange(bounded, r, want)
	}
	switch {
	case err == nil:
		return body, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(bounded.Err(), context.DeadlineExceeded):
		err = fmt.Errorf("no answer in %v", callTimeout)
	}
	return nil, c.explain(r.path, err)
}

// exchange keeps the connection only if it is still in step.
func (c *client) exchange(ctx context.Context, r *request, want int) (body []byte, err error) {
	fresh := c.conn == nil
	if fresh {
		if c.conn, err = c.peer.dial(ctx); err != nil {
			return nil, err
		}
	}
	conn := c.conn
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })
	if fresh {
		// Were we to write first, a reset could overtake the alert that says we are not trusted.
		_, err = readReply(conn, 0)
	}
	greeted := err == nil
	if greeted {
		if _, err = conn.Write(r.encode()); err == nil {
			body, err = readReply(conn, want)
		}
	}
	if _, refused := errors.AsType[*refusal](err); !stop() || !greeted || err != nil && !refused {
		c.hangUp()
	}
	return body, err
}

// stranger is a peer with another key than the one expected.
type stranger struct{ shown Fingerprint }

func (s stranger) Error() string { return "the fingerprint " + s.shown.String() + " is not trusted" }

func (p Peer) dial(ctx context.Context) (net.Conn, error) {
	dialer := tls.Dialer{Config: &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{protocol}, Certificates: []tls.Certificate{p.Self.certificate},
		InsecureSkipVerify: true, // the pin takes the place of an authority
		VerifyConnection: func(state tls.ConnectionState) error {
			if state.NegotiatedProtocol != protocol {
				return errGarbled
			}
			if shown := peerOf(state); shown != p.Fingerprint {
				return stranger{shown}
			}
			return nil
		},
	}}
	return dialer.DialContext(ctx, "tcp", p.Address)
}

// explain says what to run, and marks what may pass.
func (c *client) explain(path string, err error) error {
	p := c.peer
	if r, ok := errors.AsType[*refusal](err); ok {
		if r.status == statusNotServed {
			return fmt.Errorf("device %q: %w; add its folder to --allow-paths of `syphon broker` at %s", path, ErrNotServed, p.Address)
		}
		if err = fmt.Errorf("device %q: the broker at %s says: %w", path, p.Address, r); r.status == statusLater {
			return change.Transient(err)
		}
		return err
	}
	other, isOther := errors.AsType[stranger](err)
	// crypto/tls exports no type for an alert that it has received.
	alert, alerted := errors.AsType[*net.OpError](err)
	alerted = alerted && alert.Op == "remote error"
	distrusted := alerted && alert.Err.Error() == "tls: bad certificate"
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	const pin = "if `syphon broker fingerprint` prints the same on its host, set source.logscan.broker.fingerprint to that"
	switch {
	case isOther && p.Joined:
		return fmt.Errorf("the broker at %s has the fingerprint %s, and not the one that was approved; give it its old --state, "+
			"or have an admin revoke the old one on the Brokers page and join it again", p.Address, other.shown)
	case isOther && p.Fingerprint == Fingerprint{}:
		return fmt.Errorf("the broker at %s is not pinned, and has the fingerprint %s; %s, and start the broker with `--trust %s`", p.Address, other.shown, pin, p.Self.Fingerprint())
	case isOther:
		return fmt.Errorf("the broker at %s has the fingerprint %s, and not the one that is pinned; %s", p.Address, other.shown, pin)
	case distrusted && p.Joined:
		return fmt.Errorf("the broker at %s does not trust this server; make a code on the Brokers page, and run `syphon broker join URL` on its host, with its --state", p.Address)
	case distrusted:
		return fmt.Errorf("the broker at %s does not trust this host; start it as `syphon broker --trust %s`, with its other flags", p.Address, p.Self.Fingerprint())
	case alerted, notTLS, errors.Is(err, errGarbled):
		return fmt.Errorf("%s is not a broker of this version (%w); check source.logscan.broker.address, and run the same version of Syphon on both hosts", p.Address, err)
	}
	return change.Transient(fmt.Errorf("the broker at %s cannot be reached (%w); start `syphon broker` on that host, or set source.logscan.broker.address", p.Address, err))
}
