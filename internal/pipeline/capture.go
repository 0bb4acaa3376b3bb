package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
)

// Position is how far a table's changes have been delivered, in a form that
// only its Capture reads.
type Position string

// ErrGap means that changes were lost, and that only a reload mends the table.
var ErrGap = errors.New("gap in the captured changes")

// ErrBlocked is a passing fault: a transaction of the source holds a lock that
// the table needs.
var ErrBlocked = errors.New("waiting for a transaction that is open on the source")

// ErrRedefined is a passing fault: the table is to be described and checked again.
var ErrRedefined = errors.New("its definition or its capture has changed on the source")

// Capture yields the tables' changes. Its methods may be called concurrently
// for different tables. It is a QueueCapture or a LogCapture.
type Capture interface {
	// AwaitWriters fails with ErrBlocked unless, at some moment during the call,
	// no open transaction has written to the table. Any process may call it.
	AwaitWriters(ctx context.Context, t *Table) error
	// Begin starts the table's history anew, and waits out the transactions
	// that are open on it. Any change that a copy started afterwards might
	// miss is delivered from the position returned. Earlier positions become
	// gaps. It does not undo a Begin made after confirm has passed.
	Begin(ctx context.Context, t *Table, owner Owner, waiting Waiting, confirm Confirm) (Position, error)
	// Attach readies the table for Read at a position that the target has
	// stored. With reread, the changes waiting now yield their rows' current
	// values, which gets past a bad value that has since been mended.
	Attach(ctx context.Context, t *Table, owner Owner, at Position, reread bool) error
	// Read returns changes of some of the attached tables. When there are
	// none it may wait for some, but not once it has received from wake.
	Read(ctx context.Context, tables []*Table, wake <-chan struct{}) []*Delivery
	// Release lets the source forget deliveries that are durable on the
	// target, and sets Err in those for which that failed. A table whose
	// delivery was not released must be attached again before it is read.
	Release(ctx context.Context, deliveries []*Delivery)
}

// Confirm fails if another process has taken the pipeline over.
type Confirm func(context.Context) error

// QueueCapture is a Capture that keeps each table's changes apart, on the source.
type QueueCapture interface {
	Capture
	// Horizons returns one for each table. Any process may call it.
	Horizons(ctx context.Context, tables ...*Table) ([]Horizon, error)
	// ReadAhead prepares the next Read of tables whose deliveries are being
	// committed. It returns before they are released. A fault is left for that
	// Read to meet.
	ReadAhead(ctx context.Context, tables []*Table)
	// Abandon records a gap and drops the changes that are waiting.
	Abandon(ctx context.Context, table change.Name, owner Owner) error
	// Expire removes delivered changes that have been kept long enough.
	Expire(ctx context.Context, tables []*Table) error
}

// Horizon is what has been captured of a table's committed changes. If two are
// equal and have none waiting, nothing was committed between them.
type Horizon struct {
	// Oldest and Newest are the least and the greatest Seq of those that are
	// waiting, or 0 when none is.
	Oldest, Newest int64
	// Released changes with each release.
	Released int64
}

// Passed reports whether all that was waiting at earlier has been delivered.
func (h Horizon) Passed(earlier Horizon) bool { return h.Oldest == 0 || h.Oldest > earlier.Newest }

// Doubt is a sign that a table was written without its changes being captured.
type Doubt struct {
	Cause string `json:"cause"`
	// Emptied is set when rows seem to have gone, as in a truncate.
	Emptied bool `json:"emptied,omitempty"`
	// Reload is set when it is better copied again than repaired.
	Reload bool `json:"reload,omitempty"`
	// Faint is set when a harmless cause is known, though it may not be the only one.
	Faint bool `json:"faint,omitempty"`
	// The pipeline sets Refill for a back-fill, and Clashed when the copy left rows out.
	Refill  bool `json:"refill,omitempty"`
	Clashed bool `json:"clashed,omitempty"`
}

// Waiting says what Begin does with changes that were captured before it.
type Waiting uint8

const (
	// DropWaiting suits a copy into an empty table, which supersedes them.
	DropWaiting Waiting = iota
	// RereadWaiting suits a copy over older rows: the deletes are still
	// needed, but the values may be older than the copy's.
	RereadWaiting
	// KeepWaiting suits a table that is not copied.
	KeepWaiting
)

// Delivery is what Read found for one table.
type Delivery struct {
	Table *Table
	// Batch and Position are unset when there is nothing to commit. Batch is
	// valid until Release, and may be empty.
	Batch    *change.Batch
	Position Position
	// Ahead is set when the batch may have rows whose inserts are yet to come.
	Ahead bool
	// Doubt, if set, comes with a Batch, and is not raised again from its Position.
	Doubt *Doubt
	// CaughtUp is set when nothing committed before Attach remains after this,
	// and the table has been looked at for doubts.
	CaughtUp bool
	// More is set when further changes are waiting already.
	More bool
	Err  error

	// The rest is for a log. Beat is the last one before the batch.
	Beat int64
	// Moves is set when keys change, and so an insert may come before the delete
	// that makes room for it.
	Moves bool
	// Heirs has the old key, by the event, of each insert that changes a key and lacks
	// cells, since the source no longer has the row.
	Heirs map[int]change.Key
	// Unfinished is set in all the deliveries of a part that is not the last. They
	// have no Position.
	Unfinished bool
}

// Owner identifies the target that a pipeline's source objects feed.
type Owner struct {
	// Address is empty when the target is not known, and then owns anything.
	Address string
	// ID is empty when the target has no state yet.
	ID string
	// Absent is set when the target cannot be asked for its ID, and so may have any.
	Absent bool
	// Hold is what a LogHolder last recorded in its state.
	Hold string
	// Tables, for a teardown, are those that it has started and not torn down.
	Tables []change.Name
}

// Installer manages one pipeline's objects on the source.
type Installer interface {
	// CheckDatabase lists what stands in the way of capturing, whatever the tables and
	// the target. It changes nothing.
	CheckDatabase(ctx context.Context) ([]Finding, error)
	// PlanSetup returns what each table lacks. It changes nothing.
	PlanSetup(ctx context.Context, tables []*Table, owner Owner) ([]Plan, error)
	// PlanTeardown returns how to remove the objects of the tables that
	// choose picks from those that have any. What the file's other targets need
	// stays. It changes nothing.
	PlanTeardown(ctx context.Context, owners []Owner, choose func([]change.Name) ([]change.Name, error)) ([]Plan, error)
	// Preamble is the SQL that readies a DBA's session for the plans' steps.
	Preamble() string
	// Adopt gives the pipeline's objects to a new owner.
	Adopt(ctx context.Context, owner Owner) error
	// Backlogs measures what is held for each table that has objects.
	Backlogs(ctx context.Context) (map[change.Name]Backlog, error)
}

// Plan is the work on the source for one table, or for all of them when Table
// is zero. Plans are carried out in order.
type Plan struct {
	Table change.Name
	Steps []Step
	// Findings that are Unmet come with no steps.
	Findings []Finding
	// Foreign is set when the objects belong to another target.
	Foreign bool
	// Denied says why this login cannot run the steps, if it cannot.
	Denied string
	// Damage says why changes are not being captured, if they are not.
	Damage string
	// Refit says how the table has changed, when the steps only adapt its
	// objects to that and no change is lost.
	Refit string
	// Optional is set for a refit that capture can go on without.
	Optional bool
	// Urgent is set when the application's writes fail until the steps run.
	Urgent bool
}

// Step is one batch of SQL.
type Step struct {
	// Guard, if set, is a batch to run just before. If SQL has become harmful
	// since it was planned, it fails and ends the session.
	Guard string
	SQL   string
	// ByHand, if set, tells a person what to do with SQL, which must not be run.
	ByHand string
	// Secret is set when SQL holds a password.
	Secret bool
	// Advice, if set, is shown above SQL.
	Advice string
}

// Backlog is what the source, or the spool, holds for one table.
type Backlog struct {
	Rows int64
	// Age is that of the oldest change, by the source's clock.
	Age time.Duration
	// Gap is set when capture has not begun, or has had one since, and says so.
	Gap string
	// Joining is set while the table is not in step with the others of a log.
	Joining bool
	Err     error
}
