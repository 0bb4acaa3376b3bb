package repagent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/logged"
	"github.com/syphon-cdc/syphon/internal/source/spooled"
	"github.com/syphon-cdc/syphon/internal/wire/tds"
)

const (
	// The agent is restarted after firstRestart, and then after twice as long each
	// time. The first wait leaves a DBA or a teardown that has stopped it time for the next command.
	firstRestart   = 3 * time.Second
	longestRestart = time.Minute
	// deadSilence is how long a connection may be silent, though beats are written.
	deadSilence = 45 * time.Second
	// handOver is how long a new run lets the agent stay with someone else. That is most
	// likely the process which it has replaced, frozen or on a host that has vanished.
	handOver = 3 * time.Second
)

// agent is what the source says of its Replication Agent.
type agent struct {
	enabled, running bool
	// retrying is set while it waits to connect again.
	retrying bool
	// page is the truncation point's, or 0 if there is none. end is the last page of
	// the log that a running agent knows of.
	page, end int64
	lastError int64
}

func (c *Station) database() string { return ase.Literal(c.settings.Endpoint.Database) }

// cell returns the current row's value in a procedure's column, as text. Older servers
// have blanks in such a column's name.
func cell(q *ase.Query, name string) string {
	i := slices.IndexFunc(q.Columns(), func(c tds.Column) bool { return strings.EqualFold(strings.ReplaceAll(c.Name, " ", "_"), name) })
	if i < 0 || q.Values()[i] == nil {
		return ""
	}
	text, _ := q.Columns()[i].Text(q.Values()[i], q.Charset()) // what is not text is no word that we know
	return strings.TrimSpace(text)
}

func (c *Station) readPoint(ctx context.Context) (a agent, err error) {
	err = c.source.Rows(ctx, "select is_rep_agent_enabled(db_id())", func(q *ase.Query) { a.enabled = q.Int(0) != 0 })
	if err == nil {
		err = c.source.Rows(ctx, "select page from "+logged.PointSQL, func(q *ase.Query) { a.page = max(q.Int(0), 1) })
	}
	return a, err
}

func (c *Station) readAgent(ctx context.Context) (agent, error) {
	a, err := c.readPoint(ctx)
	if err != nil || !a.enabled {
		return a, err
	}
	err = c.source.Rows(ctx, "exec sp_help_rep_agent "+c.database()+", 'process'", func(q *ase.Query) {
		if status := cell(q, "sleep_status"); status != "" {
			a.running, a.retrying = status != "not running", status == "connect retry"
			// A number that is not there stays 0.
			_, _ = fmt.Sscanf(cell(q, "end_marker"), "(%d,", &a.end)
			_, _ = fmt.Sscan(cell(q, "last_error"), &a.lastError)
		}
	})
	return a, err
}

// Held implements [pipeline.LogGauge]. Pages need not be in the order of their
// numbers, so all of the log counts as ours unless they plainly are.
func (c *Station) Held(ctx context.Context) (held pipeline.HeldLog, err error) {
	server, err := c.source.Server(ctx)
	if err != nil {
		return held, err
	}
	a, err := c.readAgent(ctx)
	if err != nil || a.page == 0 {
		return held, err
	}
	var pages, free int64
	err = c.source.Rows(ctx, logged.LogPagesSQL, func(q *ase.Query) { pages, free = q.Int(0), q.Int(1) })
	if a.running && a.end >= a.page {
		pages = min(pages, a.end-a.page+1)
	}
	return logged.Held(pages, free, server.PageSize, c.settings.LogWarning), err
}

// address is where the source is to find us.
func (c *Station) address() (host, port string) {
	r := c.settings.RepAgent
	if r.Advertise != "" {
		host, port, _ = net.SplitHostPort(r.Advertise) // the file has been checked
		return host, port
	}
	host, port, _ = net.SplitHostPort(r.Listen)
	if host != "" && !net.ParseIP(host).IsUnspecified() {
		return host, port
	}
	// This sends nothing, and only asks which of our addresses leads to the source.
	conn, err := (&net.Dialer{Timeout: time.Second}).Dial("udp", c.settings.Endpoint.Addr())
	if err != nil {
		return "THIS_HOST", port
	}
	defer func() { _ = conn.Close() }()
	return conn.LocalAddr().(*net.UDPAddr).IP.String(), port
}

func (c *Station) interfacesEntry() string {
	host, port := c.address()
	return fmt.Sprintf("%[1]s\n\tmaster tcp ether %[2]s %[3]s\n\tquery tcp ether %[2]s %[3]s\n", c.server(), host, port)
}

func (c *Station) interfacesAdvice() string {
	host, port := c.address()
	return fmt.Sprintf("the interfaces file on the source's host must have the server %s with `query tcp ether %s %s`, and that host must be able to connect there", c.server(), host, port)
}

// minder keeps the agent running, and an eye on the log that it holds.
type minder struct {
	*Station
	// restartAt is zero while the agent runs, and wait is the time before the next restart.
	restartAt time.Time
	wait      time.Duration
	// released is set once that has been recorded, until there is a point again.
	released bool
	measured time.Time
	// aloofSince is when it was first seen to be neither connected nor trying to be.
	aloofSince time.Time
	// ours is set once it has connected to this run, or been stopped or started by it.
	ours bool
}

func (m *minder) patience() time.Duration {
	if !m.ours {
		return min(handOver, m.settings.ReadTimeout)
	}
	return min(deadSilence, m.settings.ReadTimeout)
}

func (m *minder) run(ctx context.Context) {
	for ok := true; ok; ok = spooled.Pause(ctx, 250*time.Millisecond, nil) {
		err := m.look(ctx)
		if err != nil && ctx.Err() == nil && !errors.Is(err, errNotSetUp) {
			m.link.note(err.Error())
			m.ledger.Warn("the Replication Agent could not be looked after", "error", err)
			spooled.Pause(ctx, time.Second, nil)
		}
	}
}

func (m *minder) look(ctx context.Context) error {
	if time.Since(m.measured) > 3*beatInterval {
		m.measured = time.Now()
		m.warnOfStrangers(ctx)
		held, _ := m.Held(ctx) // status says why not
		for _, warning := range held.Warnings {
			m.log.Warn(warning)
		}
	}
	silence, connected := m.link.silence()
	if connected {
		m.ours = true
		if last, _ := m.ledger.End(); silence > m.patience() && !m.beats.overdue(last.Beat).IsZero() {
			m.ledger.Warn("the Replication Agent has fallen silent, so its connection is closed")
			m.link.hangUp()
		}
		m.restartAt, m.aloofSince, m.wait = time.Time{}, time.Time{}, firstRestart
		return nil
	}
	if m.link.stopped() != nil || time.Now().Before(m.restartAt) {
		return nil
	}
	return m.revive(ctx)
}

func (m *minder) revive(ctx context.Context) error {
	if _, err := m.establish(ctx, ""); err != nil {
		return err
	}
	a, err := m.readAgent(ctx)
	if aloof := a.running && !a.retrying; !aloof {
		m.aloofSince = time.Time{}
	} else if m.aloofSince.IsZero() {
		m.aloofSince = time.Now()
	}
	switch {
	case err != nil:
		return err
	case !a.enabled || a.page == 0:
		// Someone has let the log go, so nothing is restarted until a table is reloaded.
		if !m.released {
			_, err = m.establish(ctx, map[bool]string{true: released, false: disabled}[a.enabled])
		}
		m.released = err == nil
		return err
	case !m.aloofSince.IsZero() && time.Since(m.aloofSince) > m.patience():
		// It waits on a connection whose end it will never hear of.
		m.aloofSince, m.ours = time.Time{}, true
		m.log.Warn("the Replication Agent hangs, so it is stopped and started again")
		return m.source.Exec(ctx, "exec sp_stop_rep_agent "+m.database()+", 'nowait'")
	case a.running:
		m.released, m.restartAt = false, time.Time{}
		spooled.Pause(ctx, 750*time.Millisecond, nil)
		return nil
	case m.restartAt.IsZero() && m.wait > 0:
		news := fmt.Sprintf("it has stopped (last error %d; see the source's error log), and is being restarted", a.lastError)
		m.log.Warn("the Replication Agent: "+news, "in", m.wait)
		m.link.noteUnlessKnown(news + "; " + m.interfacesAdvice())
		m.restartAt = time.Now().Add(m.wait)
		return nil
	}
	m.released, m.restartAt, m.wait = false, time.Time{}, min(max(2*m.wait, firstRestart), longestRestart)
	options, err := m.readOptions(ctx)
	if err != nil {
		return err
	}
	if user := options["rs username"].configured; user != m.user() {
		return fmt.Errorf("it has been configured for another receiver, as %s; run `syphon check FILE`", user)
	}
	if refused := m.optionFindings(options, false); len(refused) > 0 {
		return errors.New(refused[0].Message)
	}
	m.ours = true
	m.log.Info("starting the Replication Agent")
	return m.source.Exec(ctx, "exec sp_start_rep_agent "+m.database())
}
