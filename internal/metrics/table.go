package metrics

import (
	"cmp"
	"slices"

	"github.com/syphon-cdc/syphon/internal/monitor"
	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// table has a method for each figure.
type table monitor.Table

func (t *table) changes() (float64, bool)  { return float64(t.Changes), true }
func (t *table) read() (float64, bool)     { return float64(t.Read), true }
func (t *table) backlog() (float64, bool)  { return known(t.Backlog) }
func (t *table) lag() (float64, bool)      { return known(t.LagSeconds) }
func (t *table) setAside() (float64, bool) { return float64(t.SetAsideRows), t.reached() }
func (t *table) replaced() (float64, bool) { return float64(t.ReplacedValues), t.reached() }

func (t *table) copyDone() (float64, bool) {
	return float64(t.CopiedRows), t.State == pipeline.StateCopying
}

func (t *table) copyEstimate() (float64, bool) {
	return float64(t.EstimatedRows), t.State == pipeline.StateCopying
}

func (t *table) verifiedAt() (float64, bool) {
	return float64(t.verdict().At.Unix()), t.Verified != nil
}
func (t *table) differences() (float64, bool) { return float64(t.verdict().Found), t.Verified != nil }
func (t *table) unrepaired() (float64, bool)  { return float64(t.verdict().Left), t.Verified != nil }
func (t *table) verifyFailed() (float64, bool) {
	return flag(t.verdict().Error != ""), t.Verified != nil
}

func (t *table) reached() bool { return t.State != pipeline.StateUnknown }

func (t *table) verdict() pipeline.Verdict {
	if t.Verified == nil {
		return pipeline.Verdict{}
	}
	return *t.Verified
}

func known[T int64 | float64](v *T) (float64, bool) {
	if v == nil {
		return 0, false
	}
	return float64(*v), true
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

const (
	// A target's first maxListed tables have series of their own. So do up to maxTroubled of
	// the others while they are in trouble, so that an alert can name them.
	maxListed   = 500
	maxTroubled = 100
	// troubledLag is in seconds.
	troubledLag = 60
)

// trouble is 0 for none, and greater for worse.
func (t *table) trouble() int {
	lag, _ := t.lag()
	switch verdict := t.verdict(); {
	case t.State == pipeline.StateStopped:
		return 4
	case t.State == pipeline.StateRetrying:
		return 3
	case t.SetAsideRows > 0, verdict.Left > 0, verdict.Error != "":
		return 2
	case lag >= troubledLag:
		return 1
	}
	return 0
}

// listed returns the tables that have series of their own.
func listed(all []*table) []*table {
	n := min(len(all), maxListed)
	troubled := slices.DeleteFunc(slices.Clone(all[n:]), func(t *table) bool { return t.trouble() == 0 })
	slices.SortStableFunc(troubled, func(a, b *table) int { return cmp.Compare(b.trouble(), a.trouble()) })
	return slices.Concat(all[:n], troubled[:min(len(troubled), maxTroubled)])
}
