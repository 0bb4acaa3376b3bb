package selftest

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/source/ase/logscan/proof"
)

// Verdict is what `capture: logscan` may do on the server's build, after a run.
type Verdict struct {
	// Proven is unset if it may not start. Withdrawn is then set if it could before.
	Proven    bool `json:"proven"`
	Withdrawn bool `json:"withdrawn,omitempty"`
	// Marked and Unmarked are the lock schemes of the tables that it may follow.
	Marked   []string `json:"marked,omitempty"`
	Unmarked []string `json:"unmarked,omitempty"`
	// Advances is set if it can move the truncation point.
	Advances bool `json:"advances"`
}

// String gives it in sentences.
func (v *Verdict) String() string {
	switch {
	case v.Withdrawn:
		return "The earlier proof is withdrawn, so `capture: logscan` no longer starts on this server build."
	case !v.Proven:
		return "No proof is saved, so `capture: logscan` does not start on this server build."
	}
	text := "The proof is saved for this server build. Marked tables: " + describeSchemes(v.Marked) + ". Unmarked tables: " + describeSchemes(v.Unmarked) + "."
	if !v.Advances {
		text += " It leaves out moving the truncation point, so a run needs source.logscan.accept_growth."
	}
	return text
}

func describeSchemes(passed []string) string {
	left := slices.DeleteFunc(slices.Clone(lockSchemes), func(s string) bool { return slices.Contains(passed, s) })
	switch {
	case len(left) == 0:
		return "every lock scheme"
	case len(passed) == 0:
		return "left out"
	}
	return strings.Join(passed, " and ") + ", with " + strings.Join(left, " and ") + " left out"
}

// evidence has how the cases of log scanning ended, by name.
type evidence map[string]error

// tried reports whether a case was tried.
func (e evidence) tried() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(e)), func(err error) bool { return outcomeOf(err) != Skipped })
}

// lostConnection goes by a fault's words, which are all that a pipeline's status keeps. That
// the pipeline would try again tells nothing, since it does after a wrong page too.
var lostConnection = regexp.MustCompile(`\b(tcp[46]?|EOF)\b`)

// stands goes by what was shown before, unless this run has settled the claim. A lost
// connection shows nothing of the build.
func (e evidence) stands(c claim, before bool) bool {
	all := true
	for _, s := range scanCases {
		if s.claim != c {
			continue
		}
		err, ran := e[s.name]
		if outcomeOf(err) == Failed && !lostConnection.MatchString(err.Error()) {
			return false
		}
		all = all && ran && err == nil
	}
	return all || before
}

func (e evidence) schemes(kind claimKind, before []string) []string {
	return slices.DeleteFunc(slices.Clone(lockSchemes), func(s string) bool { return !e.stands(claim{kind, s}, slices.Contains(before, s)) })
}

// conclude saves the proof that the evidence leaves, or withdraws it.
func (e evidence) conclude(ctx context.Context, store proof.Store, build string, pageSize int) (*Verdict, error) {
	before, err := store.Load(ctx, build, pageSize)
	if change.IsTransient(err) {
		return nil, err
	}
	had := before != nil // one that cannot be read is replaced
	if !had {
		before = new(proof.Proof)
	}
	v := &Verdict{
		Proven: true, Marked: e.schemes(marked, before.Schemes), Unmarked: e.schemes(unmarked, before.Unmarked),
		Advances: e.stands(claim{kind: advancing}, before.Advance != ""),
	}
	if !e.stands(claim{}, had) || len(v.Marked)+len(v.Unmarked) == 0 {
		if !had {
			return &Verdict{}, nil
		}
		return &Verdict{Withdrawn: true}, store.Withdraw(ctx, build, pageSize)
	}
	p := &proof.Proof{Build: build, PageSize: pageSize, At: time.Now().UTC(), Schemes: v.Marked, Unmarked: v.Unmarked}
	if v.Advances {
		p.Advance = proof.ByPageID
	}
	return v, store.Save(ctx, p)
}
