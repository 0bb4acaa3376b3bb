package repagent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/logged"
)

// A database has one agent, and so our two tables have fixed names. The first has
// one row, and is marked itself, since updating that row is a beat. The second lists
// the tables that we follow.
const (
	stateTable  = "syphon_repagent"
	tablesTable = "syphon_repagent_tables"
	stateFormat = 1
)

var errNotSetUp = errors.New("its capture objects have been removed; run `syphon check FILE`")

// state is the row of the state table.
type state struct {
	ase.Claim
	pipeline string
	// secret is the digest of the agent's password.
	secret string
	// cause says why the epoch before this one ended.
	epoch, cause string
	beat         int64
}

// ours gives the name of one of our tables, which belong to whoever ran the setup.
func (c *Station) ours(ctx context.Context, table string) (string, error) {
	c.homeMu.Lock()
	defer c.homeMu.Unlock()
	if c.home == "" {
		err := c.source.Rows(ctx, "select user_name(uid) from sysobjects where type = 'U' and name = "+ase.Literal(stateTable)+" order by uid desc",
			func(q *ase.Query) { c.home = q.String(0) })
		if err != nil {
			return "", err
		}
	}
	if c.home == "" {
		return "", errNotSetUp
	}
	return ase.QuoteName(change.Name{Schema: c.home, Table: table}), nil
}

// query runs SQL that is made for the name of that table of ours.
func (c *Station) query(ctx context.Context, table string, sql func(name string) string, row func(*ase.Query)) error {
	name, err := c.ours(ctx, table)
	if err == nil {
		err = c.source.Rows(ctx, sql(name), row)
	}
	if ase.Number(err) != ase.ErrNoObject {
		return err
	}
	c.homeMu.Lock()
	defer c.homeMu.Unlock()
	c.home = ""
	return errNotSetUp
}

// readState first applies the assignments, if any, where the condition holds. It waits
// for no lock: a full log suspends a beat while that has the row, and all that could
// free the log begins by reading it.
func (c *Station) readState(ctx context.Context, assignments, condition string) (s *state, err error) {
	err = c.query(ctx, stateTable, func(name string) (sql string) {
		if assignments != "" {
			sql = fmt.Sprintf("update %s set %s where %s\n", name, assignments, condition)
		}
		return sql + "select format, target, target_id, pipeline, secret, epoch, cause, beat from " + name + " at isolation read uncommitted"
	}, func(q *ase.Query) {
		s = &state{
			Claim:    ase.Claim{Format: q.Int(0), Target: q.String(1), TargetID: q.String(2)},
			pipeline: q.String(3), secret: q.String(4), epoch: q.String(5), cause: q.String(6), beat: q.Int(7),
		}
	})
	if err == nil && s == nil {
		err = errNotSetUp
	}
	return s, err
}

func token() string { return rand.Text()[:16] }

func newEpochSQL(cause string) string {
	return fmt.Sprintf("epoch = %s, cause = %s", ase.Literal(token()), ase.Literal(cause))
}

const restored = "the source has gone back to an earlier state, as when it is restored from a backup"

// establish makes sure that the database is still ours, and has the ledger follow
// its epoch. It starts a new one if cause is set, or the source has gone back, and
// otherwise writes nothing.
func (c *Station) establish(ctx context.Context, cause string) (*state, error) {
	c.establishing.Lock()
	defer c.establishing.Unlock()
	seen := c.ledger.BeatsSeen()
	s, err := c.readState(ctx, "", "")
	if err == nil {
		err = c.refusal(s, c.holder(s))
	}
	if err != nil {
		return nil, err
	}
	if cause == "" && s.beat < seen[s.epoch] {
		cause = restored
	}
	if cause != "" {
		if s, err = c.readState(ctx, newEpochSQL(cause), ase.OwnedBy(c.holder(s))); err != nil {
			return nil, err
		}
	}
	if c.ledger.Enter(s.epoch, s.cause) {
		c.link.hangUp()
	}
	return s, nil
}

// marking is a row of the list of tables, and what the catalog says of its table.
type marking struct {
	name  change.Name
	id    int64
	token string
	// beat was written just after the table was marked, and is 0 until then.
	beat int64
	// found is set if the table was marked before us, and is to stay so.
	found  bool
	marked bool
}

// markings returns those of the tables that exist and meet the condition on o, by id.
func (c *Station) markings(ctx context.Context, condition string) (map[int64]marking, error) {
	all := map[int64]marking{}
	err := c.query(ctx, tablesTable, func(name string) string {
		return fmt.Sprintf("select o.id, user_name(o.uid), o.name, t.token, t.found, o.sysstat, t.beat from %s t, sysobjects o where t.id = o.id and t.created = o.crdate and %s", name, condition)
	}, func(q *ase.Query) {
		all[q.Int(0)] = marking{
			id: q.Int(0), name: change.Name{Schema: q.String(1), Table: q.String(2)},
			token: q.String(3), found: q.Int(4) != 0, marked: q.Int(5)&logged.StatMarked != 0, beat: q.Int(6),
		}
	})
	return all, err
}

const (
	unmarked = "it has been unmarked for replication, or dropped and created again"
	released = "the truncation point in the source log was released"
	disabled = "the Replication Agent was disabled"
)
