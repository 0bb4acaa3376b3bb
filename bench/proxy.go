package main

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// proxy stands between Syphon and the simulator. It counts requests and
// connections, and delays each direction by half of a round trip.
type proxy struct {
	addr     string
	requests atomic.Int64

	mu         sync.Mutex
	open, peak int
}

func (r *rig) proxy(roundTrip time.Duration) *proxy {
	listener := got(net.Listen("tcp", "127.0.0.1:0"))
	r.later(func() { _ = listener.Close() })
	p := &proxy{addr: listener.Addr().String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client, r.addr, roundTrip/2)
		}
	}()
	return p
}

func (p *proxy) count(change int) (peak int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open += change
	p.peak = max(p.peak, p.open)
	return p.peak
}

func (p *proxy) now() (open int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.open
}

func (p *proxy) serve(client net.Conn, addr string, delay time.Duration) {
	p.count(+1)
	defer p.count(-1)
	server, err := net.Dial("tcp", addr)
	if err != nil {
		_ = client.Close()
		return
	}
	go relay(client, server, delay, new(atomic.Int64))
	relay(server, client, delay, &p.requests)
}

// relay passes TDS packets on, each after the delay, and counts the messages.
// Packets overlap on their way, as on a real link.
func relay(to, from net.Conn, delay time.Duration, messages *atomic.Int64) {
	const headerSize, lastPacket = 8, 1
	type packet struct {
		data []byte
		due  time.Time
	}
	onTheWay := make(chan packet, 4096)
	defer close(onTheWay)
	go func() {
		for p := range onTheWay {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // the other relay sees the connection end
		}
		_ = to.Close()
	}()
	reader := bufio.NewReaderSize(from, 64<<10)
	for {
		header, err := reader.Peek(headerSize)
		if err != nil {
			return
		}
		data := make([]byte, max(binary.BigEndian.Uint16(header[2:]), headerSize))
		if _, err := io.ReadFull(reader, data); err != nil {
			return
		}
		messages.Add(int64(data[1] & lastPacket))
		onTheWay <- packet{data, time.Now().Add(delay)}
	}
}
