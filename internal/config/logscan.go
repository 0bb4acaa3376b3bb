package config

import (
	"strings"
	"time"
)

// LogScan tunes the reading of ASE's log through dbcc log.
type LogScan struct {
	// Mark has setup mark the tables, so that the log has their updates whole.
	Mark bool `key:"mark"`
	// Records bounds one read, and Timeout its time.
	Records int           `key:"records" range:"10 1000000"`
	Timeout time.Duration `key:"timeout" range:"1s 24h"`
	// Advance is the time between moves of the secondary truncation point.
	Advance time.Duration `key:"advance" range:"100ms 24h"`
	// AcceptGrowth lets a run start on a server whose point cannot be moved.
	AcceptGrowth   bool      `key:"accept_growth"`
	ReleaseOnPause bool      `key:"release_on_pause"`
	DumpLog        bool      `key:"dump_log"`
	Heartbeat      Heartbeat `key:"heartbeat"`
	Broker         Broker    `key:"broker"`
}

// Heartbeat is a table of the source that Syphon writes to, so that an idle log moves.
type Heartbeat struct {
	// Every is zero for none. Owner is the table's, by default the login's user.
	Every time.Duration `key:"every" range:"0s 24h"`
	Owner string        `key:"owner"`
}

// Broker is the `syphon broker` on the source's host.
type Broker struct {
	// Address is by default the source's host, at port 7003.
	Address string `key:"address"`
	// Fingerprint pins its certificate. A server goes by the brokers that it has approved instead.
	Fingerprint string `key:"fingerprint"`
}

func defaultLogScan() LogScan {
	return LogScan{Records: 10_000, Timeout: 10 * time.Minute, Advance: time.Minute}
}

func (p *Pipeline) finishLogScan(lines map[string]int) error {
	const key = "source.logscan."
	const shortest = 100 * time.Millisecond
	h := &p.Source.LogScan.Heartbeat
	switch h.Owner = strings.TrimSpace(h.Owner); {
	case h.Every > 0 && h.Every < shortest:
		return Errorf(lines[key+"heartbeat.every"], "%sheartbeat.every must be at least %s, or 0s for no heartbeat", key, shortest)
	case h.Owner != "" && h.Every == 0:
		return Errorf(lines[key+"heartbeat.owner"], "%sheartbeat.owner does nothing without heartbeat.every; set that, or remove the key", key)
	case len(h.Owner) > 30 || strings.ContainsAny(h.Owner, "]\r\n\x00"):
		return Errorf(lines[key+"heartbeat.owner"], "%sheartbeat.owner must be the name of a user of the database", key)
	}
	return p.finishPoll(lines)
}
