package pipeline

import (
	"errors"
	"fmt"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/verify"
)

// ErrDiffers means that the copy is not equal to the source.
var ErrDiffers = errors.New("the target differs from the source")

// Report is the outcome of a comparison. It is the output of `verify --json`.
type Report struct {
	Name string `json:"name"`
	// Equal is set when every table was compared, and none is left differing.
	Equal  bool           `json:"equal"`
	Tables []*TableReport `json:"tables"`
}

// TableReport is one table's part of a Report.
type TableReport struct {
	Table string `json:"table"`
	verify.Rows
	// Changed is set when only the rows changed since an earlier comparison were read.
	Changed bool `json:"-"`
	// Since is set when the comparison took up one that was begun then, so that
	// some rows were read no later.
	Since     *time.Time `json:"since,omitempty"`
	Missing   int64      `json:"missing"`
	Extra     int64      `json:"extra"`
	Different int64      `json:"different"`
	// Repaired counts those of the three that are now equal.
	Repaired int64 `json:"repaired,omitempty"`
	// Unsettled counts the rows that changed too often to be compared, and
	// Others the rows of a merge table that the source does not have.
	Unsettled int64 `json:"unsettled,omitempty"`
	Others    int64 `json:"others,omitempty"`
	// Differences lists them, up to a limit.
	Differences []verify.Difference `json:"differences"`
	Note        string              `json:"note,omitempty"`
	// Error says why the comparison did not end.
	Error string `json:"error,omitempty"`
}

// Found is the number of rows that differed.
func (r *TableReport) Found() int64 { return r.Missing + r.Extra + r.Different }

// Left is the number that still do.
func (r *TableReport) Left() int64 { return r.Found() - r.Repaired }

// Err is ErrDiffers if rows are left that differ, unless a table was not compared.
func (r *Report) Err() error {
	var left int64
	var failed []*TableReport
	for _, t := range r.Tables {
		if left += t.Left(); t.Error != "" {
			failed = append(failed, t)
		}
	}
	switch {
	case len(failed) > 1:
		return fmt.Errorf("%s (and %d more tables)", failed[0].Error, len(failed)-1)
	case len(failed) == 1:
		return errors.New(failed[0].Error)
	case left > 0:
		return fmt.Errorf("%w in %s", ErrDiffers, Count(left, "row"))
	}
	return nil
}

// AdviseRepair adds the next step to ErrDiffers, and leaves other errors alone.
func AdviseRepair(err error) error {
	if errors.Is(err, ErrDiffers) {
		return fmt.Errorf("%w; to mend that, run `syphon verify --repair FILE`", err)
	}
	return err
}

// Verdict sums up a comparison for status.
type Verdict struct {
	At time.Time `json:"at"`
	// Found counts the rows that differed, and Left those that still do.
	Found int64  `json:"differences"`
	Left  int64  `json:"unrepaired"`
	Error string `json:"error,omitempty"`
}

func (r *TableReport) verdict() *Verdict {
	return &Verdict{At: time.Now().UTC(), Found: r.Found(), Left: r.Left(), Error: r.Error}
}

func (v *Verdict) warning(name change.Name) string {
	switch {
	case v == nil:
	case v.Error != "":
		return fmt.Sprintf("as of %s, %s", v.At.Format(time.RFC3339), v.Error)
	case v.Left > 0:
		return fmt.Sprintf("as of %s, it differs from the source in %s; run `syphon verify --repair FILE %s`", v.At.Format(time.RFC3339), Count(v.Left, "row"), name)
	}
	return ""
}

// Count gives a number with its noun, whose plural must end in a plain s.
func Count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
