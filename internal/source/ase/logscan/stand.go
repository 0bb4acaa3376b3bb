package logscan

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/source/ase/logged"
)

// settingTime is the most milliseconds between deciding to set the point and its being set.
const settingTime = 60_000

// spot tells one setting of the point from another. The page alone does not, since a point
// that is set anew begins at the log's first, where the last one may have stood.
type spot struct {
	Page uint32 `json:"page,omitempty"`
	// Since is syslogshold's starttime, and zero if that has no row for the point.
	Since int64 `json:"since,omitempty"`
}

// sighting is what the source shows of the point.
type sighting struct {
	spot
	set, agent bool
	now        int64
}

func millisecondsSQL(datetime string) string {
	return fmt.Sprintf("convert(bigint, datediff(ss, '20200101', %[1]s)) * 1000 + datepart(ms, %[1]s)", datetime)
}

// sight needs no role.
func (c *Station) sight(ctx context.Context) (p sighting, err error) {
	err = c.source.Rows(ctx, "select is_rep_agent_enabled(db_id()), "+millisecondsSQL("getdate()"), func(q *ase.Query) { p.agent, p.now = q.Int(0) != 0, q.Int(1) })
	if err == nil {
		err = c.source.Rows(ctx, "select page, "+millisecondsSQL("starttime")+" from "+logged.PointSQL, func(q *ase.Query) {
			p.set, p.spot = true, spot{Page: uint32(q.Int(0)), Since: q.Int(1)}
		})
	}
	return p, err
}

// readPoint is sight with the word of dbcc gettrunc.
func (c *Station) readPoint(ctx context.Context) (p sighting, err error) {
	// A move that was sent on a lost connection may take effect between the two questions.
	for range 2 {
		if p, err = c.sight(ctx); err != nil {
			break
		}
		listed := p.Page
		err = c.source.Rows(ctx, "dbcc gettrunc", func(q *ase.Query) { p.Page, p.set = uint32(q.Int(0)), q.Int(1) != 0 })
		if err != nil || p.Since == 0 || p.Page == listed {
			break
		}
	}
	return p, err
}

// guarded has a command run only while the point is still there, and no agent's.
func (s spot) guarded(command string) string {
	condition := "is_rep_agent_enabled(db_id()) = 0"
	if s.Since != 0 {
		condition += fmt.Sprintf(" and exists (select 1 from %s and page = %d and %s = %d)", logged.PointSQL, s.Page, millisecondsSQL("starttime"), s.Since)
	}
	return "if " + condition + "\n\t" + command
}

// stand is where this pipeline has left the point, and where it was about to put it. The
// zero one is no claim.
type stand struct {
	spot
	// Setting is the source's clock just before the point is set, until that is confirmed.
	Setting int64 `json:"setting,omitempty"`
	// Next is the page of a move that is not confirmed, and NextOrdinal that of its record.
	Next        uint32 `json:"next,omitempty"`
	NextOrdinal uint64 `json:"next_ordinal,omitempty"`
	// Ordinal is the record of that epoch from which the backlog counts.
	Epoch   int64  `json:"epoch,omitempty"`
	Ordinal uint64 `json:"ordinal,omitempty"`
}

// confirm reports whether the point is the one that s tells of, and returns s brought up to date.
func (s stand) confirm(p sighting) (stand, bool) {
	switch {
	case !p.set, p.agent, s == stand{}:
	case s.Setting != 0:
		return stand{spot: p.spot}, p.Since == 0 || s.Setting-1000 <= p.Since && p.Since <= s.Setting+settingTime
	case s.spot == p.spot:
		return s, true
	case s.Next != 0 && s.Next == p.Page:
		return stand{spot: p.spot, Epoch: s.Epoch, Ordinal: s.NextOrdinal}, true
	}
	return stand{}, false
}

// text is for a target's state.
func (s stand) text() string {
	if s == (stand{}) {
		return ""
	}
	data, _ := json.Marshal(s) // it holds only numbers
	return string(data)
}

// standOf takes one that it cannot read for none.
func standOf(text string) (s stand) {
	if json.Unmarshal([]byte(text), &s) != nil {
		return stand{}
	}
	return s
}
