package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
)

// LogCapture is a Capture that reads the source's log, and so has the changes of all
// tables in the order of their commits.
//
// One goroutine calls Read, ReadOn and Release. The deliveries of a Read are whole
// transactions, and are released all or none. Those that are not are read again.
//
// A log cannot be asked what is waiting in it. So it has beats, which are numbered
// places in it: transactions of our own, or offsets. All that came before a beat has been
// received once the beat has.
type LogCapture interface {
	Capture
	LogGauge
	// Open takes the spool and whatever else receiving needs, and changes nothing on
	// the source. The log will be kept from each stored position on. An empty one is
	// for a table that is to begin with KeepWaiting.
	Open(ctx context.Context, owner Owner, stored map[change.Name]Position) error
	// Receive starts that, before any Begin or Attach. It goes on until Close.
	Receive(ctx context.Context)
	Close() error
	// ReadOn gives the next part of deliveries that were Unfinished, and makes their
	// batches invalid. The last part has a delivery for every table of the others.
	ReadOn(ctx context.Context) []*Delivery
	// Snapshot reads a whole table under a shared lock.
	Snapshot(ctx context.Context, t *Table, batchRows int) (Snapshot, error)
	// Forget stops keeping changes for a table, until it begins again.
	Forget(table change.Name)
	// Report also returns a channel that is closed at the next beat.
	Report() (*LogReport, <-chan struct{})
}

// LogGauge is the part of a LogCapture that any process may use.
type LogGauge interface {
	// Beat returns the number of one that comes after all that has been committed.
	Beat(ctx context.Context) (int64, error)
	// NextBeat is Beat, but does not make it come, and so works while the log is full.
	NextBeat(ctx context.Context) (int64, error)
	// Held measures the log that the source keeps for us, or that we must read through.
	Held(ctx context.Context) (HeldLog, error)
	// Discard removes the spool, once no process is using it.
	Discard(ctx context.Context) error
}

// Snapshot is a table's rows as of one place in the log.
type Snapshot interface {
	Rows
	// Position is that place, once Next has returned io.EOF.
	Position() Position
}

// HeldLog is what the source cannot truncate on our account, or else its active log.
type HeldLog struct {
	Bytes    int64
	Warnings []string
}

const (
	logReportFormat = 1
	// reportInterval is how old a report can be between beats.
	reportInterval = time.Second
)

// LogReport is what the running process tells the others, through the target.
type LogReport struct {
	Format int `json:"format"`
	// Beat is the last that was received.
	Beat int64 `json:"beat"`
	// Run tells this process's counts from another's.
	Run        int64 `json:"run"`
	SpoolBytes int64 `json:"spool_bytes"`
	// Behind is when the oldest beat that has yet to be received was written.
	Behind  time.Time `json:"behind,omitzero"`
	Trouble string    `json:"trouble,omitempty"`
	// Jam is set while the spool has been full for a while.
	Jam *Jam `json:"-"`
	// Tables goes by ReportName, and leaves out those with nothing to tell.
	Tables map[string]TableReceipt `json:"tables,omitempty"`
}

// Jam is what keeps a spool full.
type Jam struct {
	// Table is the one that is furthest behind, or zero for open transactions.
	Table change.Name
}

// TableReceipt is what has been received for one table.
type TableReceipt struct {
	Received int64 `json:"received,omitempty"`
	Waiting  int64 `json:"waiting,omitempty"`
	// No change that is waiting came before the beat After, or the time Since.
	After int64     `json:"after,omitempty"`
	Since time.Time `json:"since,omitzero"`
	// Gap says why its changes are no longer kept.
	Gap string `json:"gap,omitempty"`
	// Joining is set by the pipeline until the table is in step with the others.
	Joining bool `json:"joining,omitempty"`
}

// ReportName is a table's key in a LogReport.
func ReportName(name change.Name) string { return keyOf("", name, "") }

// logged returns nil unless the capture reads a log.
func (p *Pipeline) logged() LogCapture {
	log, _ := p.Capture.(LogCapture)
	return log
}

func parseReport(value string) (*LogReport, error) {
	report := &LogReport{Format: logReportFormat}
	if value == "" {
		return report, nil
	}
	err := json.Unmarshal([]byte(value), report)
	if err == nil && report.Format != logReportFormat {
		err = fmt.Errorf("format %d", report.Format)
	}
	if err != nil {
		return nil, unreadable(reportKey, err)
	}
	return report, nil
}

func (p *Pipeline) readReport(ctx context.Context) (*LogReport, error) {
	if p.Target == nil {
		return parseReport("")
	}
	stored, err := p.Target.Read(ctx, reportKey)
	if err != nil {
		return nil, err
	}
	return parseReport(stored.Entries[reportKey])
}

// keepsWaiting reports whether the table has yet to begin, with the changes since its setup.
func keepsWaiting(t *Table, s *tableState) bool {
	return s.record == nil && planStart(t, s).waiting == KeepWaiting
}

// openLog keeps the log for every table that will need it, in this run or a later one.
func (r *runner) openLog(ctx context.Context, tables []*Table, all states) error {
	last, err := r.readReport(ctx)
	if err != nil {
		return err
	}
	r.convoy = newConvoy(r, last)
	stored := map[change.Name]Position{}
	for _, name := range all.started() {
		if s := all[name]; s.record.Follows && s.record.Gap == "" {
			stored[name] = s.position
		}
	}
	for _, t := range following(tables) {
		if s := all.of(t.Source); keepsWaiting(t, s) {
			stored[t.Source] = ""
		}
	}
	return r.logged().Open(ctx, r.owner, stored)
}

// reportEntry also returns a channel that is closed at the next beat. It ends a run
// that could never catch up.
func (r *runner) reportEntry() (Entry, <-chan struct{}) {
	report, beaten := r.logged().Report()
	report.Format = logReportFormat
	r.convoy.describe(report)
	if r.finite && report.Jam != nil && r.convoy.isIdle(report.Jam.Table) {
		r.fail(errors.New(report.Trouble))
	}
	return Entry{Key: reportKey, Value: marshal(report)}, beaten
}

// publish keeps the target's copy of the report current.
func (r *runner) publish(ctx context.Context) {
	for written := ""; ctx.Err() == nil; {
		for _, name := range r.controls.removed() {
			r.logged().Forget(name)
		}
		entry, beaten := r.reportEntry()
		if entry.Value != written {
			if err := r.Target.Write(ctx, r.mark(entry)); err == nil {
				written = entry.Value
			} else {
				beaten = nil // the heartbeat reports the fault
			}
		}
		select {
		case <-beaten:
		case <-r.convoy.changed:
		case <-time.After(reportInterval):
		case <-ctx.Done():
		}
	}
}

// horizons returns one for each table. Those of a log are in beats, and have to be
// waited for.
func (p *Pipeline) horizons(ctx context.Context, wait waiter, tables ...*Table) ([]Horizon, error) {
	if queue, ok := p.Capture.(QueueCapture); ok {
		return queue.Horizons(ctx, tables...)
	}
	beat, err := p.logged().Beat(ctx)
	if err != nil {
		return nil, err
	}
	var report *LogReport
	err = wait(ctx, func() (_ bool, err error) {
		report, err = p.readReport(ctx)
		return err == nil && report.Beat >= beat, err
	})
	if err != nil {
		return nil, err
	}
	horizons := make([]Horizon, len(tables))
	for i, t := range tables {
		receipt := report.Tables[ReportName(t.Source)]
		if receipt.Gap != "" {
			return nil, asFault(t, t.Gap(receipt.Gap))
		}
		if horizons[i].Released = report.Run + receipt.Received; receipt.Waiting > 0 {
			horizons[i].Oldest, horizons[i].Newest = receipt.After+1, max(beat, receipt.After+1)
		}
	}
	return horizons, nil
}

// readLogToNow brings the report up to date, with a run of its own if there is none.
func (p *Pipeline) readLogToNow(ctx context.Context, all states) error {
	d := p.openDesk(ctx, nil, all, true)
	defer d.close()
	return p.retryBriefly(ctx, func() error {
		_, err := p.horizons(ctx, d.awaitRun)
		return err
	})
}

// newest covers every change that has been committed by now: it is the greatest Seq
// that is waiting in a queue, or the next beat of a log.
func (p *Pipeline) newest(ctx context.Context, t *Table) (int64, error) {
	if log := p.logged(); log != nil {
		return log.NextBeat(ctx)
	}
	horizons, err := p.horizons(ctx, nil, t)
	if err != nil {
		return 0, err
	}
	return horizons[0].Newest, nil
}

// backlogs measures what is held for each table. For a log, that is what the last
// report says of the spool.
func (p *Pipeline) backlogs(ctx context.Context) (map[change.Name]Backlog, error) {
	backlogs, err := p.Installer.Backlogs(ctx)
	if err != nil || p.logged() == nil {
		return backlogs, err
	}
	report, err := p.readReport(ctx)
	if err == nil && !p.Config.Source.Capture.Installs() {
		backlogs, err = p.followed(ctx)
	}
	if err != nil {
		return nil, err
	}
	for name, b := range backlogs {
		receipt := report.Tables[ReportName(name)]
		if b.Rows, b.Joining = receipt.Waiting, receipt.Joining; b.Gap == "" {
			b.Gap = receipt.Gap
		}
		for _, since := range []time.Time{receipt.Since, report.Behind} {
			if !since.IsZero() {
				b.Age = max(b.Age, time.Since(since).Truncate(time.Second))
			}
		}
		backlogs[name] = b
	}
	return backlogs, nil
}

// followed has an empty backlog for each table that the target has a position of.
func (p *Pipeline) followed(ctx context.Context) (map[change.Name]Backlog, error) {
	_, all, err := p.readState(ctx)
	backlogs := map[change.Name]Backlog{}
	for _, name := range all.started() {
		if s := all[name]; s.record.Follows && !s.control.removed {
			backlogs[name] = Backlog{}
		}
	}
	return backlogs, err
}

// LogStatus is the condition of a log capture.
type LogStatus struct {
	// HeldBytes is the source's log that waits for us. It is nil when the source
	// cannot be asked, or keeps none for us and has ActiveBytes instead.
	HeldBytes   *int64 `json:"held_bytes"`
	ActiveBytes *int64 `json:"active_bytes,omitempty"`
	// Holds tells which of the two the source has.
	Holds bool `json:"-"`
	// SpoolBytes is nil when the target, which has the report, cannot be.
	SpoolBytes      *int64   `json:"spool_bytes"`
	SpoolLimitBytes int64    `json:"spool_limit_bytes"`
	Warnings        []string `json:"warnings,omitempty"`
}

func (p *Pipeline) logStatus(ctx context.Context, running, sourceIsUp bool) (*LogStatus, error) {
	report, err := p.readReport(ctx)
	if err != nil {
		return nil, err
	}
	s := &LogStatus{SpoolLimitBytes: int64(p.Config.Source.Spool.Limit), Holds: p.Config.Source.Capture.HoldsLog()}
	if p.Target != nil {
		s.SpoolBytes = &report.SpoolBytes
	}
	if running && report.Trouble != "" {
		s.Warnings = append(s.Warnings, report.Trouble)
	}
	if !sourceIsUp {
		return s, nil
	}
	if held, err := p.logged().Held(ctx); err != nil {
		s.Warnings = append(s.Warnings, "the source's log cannot be measured: "+err.Error())
	} else if !s.Holds {
		s.ActiveBytes, s.Warnings = &held.Bytes, append(s.Warnings, held.Warnings...)
	} else {
		s.HeldBytes, s.Warnings = &held.Bytes, append(s.Warnings, held.Warnings...)
	}
	return s, nil
}

// checkCapture refuses a file whose capture has been changed under a pipeline that
// has objects of another kind, which it would neither read nor remove.
func (p *Pipeline) checkCapture(last config.Capture, all states) error {
	now := p.Config.Source.Capture
	for _, name := range all.started() {
		if all[name].record.Follows && (last.ReadsLog() != now.ReadsLog() || (last == config.CaptureLogScan) != (now == config.CaptureLogScan)) {
			if !last.ReadsLog() {
				last = config.CaptureTriggers
			}
			return fmt.Errorf("pipeline %s was started with `capture: %s`; put that back and run `syphon teardown FILE`, before you change to %s", p.Config.Name, last, now)
		}
	}
	return nil
}
