package console

import (
	"fmt"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/pipeline"
)

// Report gives the outcome of a comparison as lines for people.
func Report(r *pipeline.Report) string {
	var b strings.Builder
	var repaired, unsettled int64
	resumed := false
	for _, t := range r.Tables {
		repaired, unsettled = repaired+t.Repaired, unsettled+t.Unsettled
		b.WriteString(OneLine(t.Table+": "+summary(t)) + "\n")
		var listed int64
		for _, d := range t.Differences {
			line := fmt.Sprintf("  %-9s  %s", d.Kind, d.Row)
			if len(d.Columns) > 0 {
				line += "  in " + strings.Join(d.Columns, ", ")
			}
			if listed += d.Count; d.Count > 1 {
				line += fmt.Sprintf("  (%d times)", d.Count)
			}
			b.WriteString(OneLine(line) + "\n")
		}
		if more := t.Found() - listed; more > 0 {
			fmt.Fprintf(&b, "  and %d more\n", more)
		}
		if t.Since != nil {
			resumed = true
			b.WriteString("  note: this went on from a verify that was stopped, so some rows are as of " + t.Since.Format(time.RFC3339) + "\n")
		}
		if t.Note != "" {
			b.WriteString("  note: " + OneLine(t.Note) + "\n")
		}
	}
	switch {
	case r.Equal && resumed:
		b.WriteString("No difference is left among the rows as they were read. Verify again for a verdict as of now.\n")
	case r.Equal && unsettled > 0:
		fmt.Fprintf(&b, "Verified: no difference is left, but %s changed too often to be compared.\n", pipeline.Count(unsettled, "row"))
	case r.Equal && repaired > 0:
		b.WriteString("Repaired: the target is now equal to the source.\n")
	case r.Equal:
		b.WriteString("Verified: the target is equal to the source.\n")
	}
	return b.String()
}

func summary(t *pipeline.TableReport) string {
	if t.Error != "" {
		return "not compared: " + strings.TrimLeft(strings.TrimPrefix(t.Error, "table "+t.Table), ":, ")
	}
	text := pipeline.Count(t.Source, "row")
	if t.Changed {
		text += " changed since --prepare"
	}
	if t.Found() == 0 {
		text += ", equal"
	}
	for _, count := range []struct {
		rows int64
		what string
	}{
		{t.Missing, "missing"}, {t.Extra, "extra"}, {t.Different, "different"}, {t.Repaired, "repaired"},
		{t.Unsettled, "changing too often to compare"}, {t.Others, "on the target only, as a merge table may have"},
	} {
		if count.rows > 0 {
			text += fmt.Sprintf(", %d %s", count.rows, count.what)
		}
	}
	return text
}
