package triggers

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/syphon-cdc/syphon/internal/source/ase"
)

// normalise drops what does not change the meaning of our statements, and an
// editor may change: comments, white space, brackets and letter case.
func normalise(sql string) string {
	var b strings.Builder
	for sql != "" {
		n := 1
		switch {
		case strings.HasPrefix(sql, "--"):
			_, sql, _ = strings.Cut(sql, "\n")
			continue
		case strings.HasPrefix(sql, "/*"):
			sql = skipComment(sql)
			continue
		case sql[0] == '\'', sql[0] == '"', sql[0] == '[':
			closer := strings.ReplaceAll(sql[:1], "[", "]")
			if n = strings.Index(sql[1:], closer) + 2; n == 1 {
				n = len(sql)
			}
		}
		b.WriteString(sql[:n])
		sql = sql[n:]
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '[' || r == ']' {
			return -1
		}
		return unicode.ToLower(r)
	}, b.String())
}

// skipComment returns what follows a comment. Comments nest.
func skipComment(sql string) string {
	for depth := 0; sql != ""; {
		switch {
		case strings.HasPrefix(sql, "/*"):
			depth, sql = depth+1, sql[2:]
		case strings.HasPrefix(sql, "*/"):
			if depth, sql = depth-1, sql[2:]; depth == 0 {
				return sql
			}
		default:
			sql = sql[1:]
		}
	}
	return ""
}

// checksum takes normalised text. The server may keep `or replace` or drop it.
func checksum(text string) string {
	if rest, ok := strings.CutPrefix(text, "createorreplace"); ok {
		text = "create" + rest
	}
	return ase.Digest(16, text)
}

var signature = regexp.MustCompile(`syphon:([0-9a-f]{16}):([0-9a-f]{16})`)

// trigger is a trigger found on a table.
type trigger struct {
	id       int64
	name     string
	fires    operation
	disabled bool
	// text is normalised. It is empty when the source text is hidden.
	text string
	// uses names the objects that it depends on, which shows even then.
	uses []string
	// signed is the layout in a signature that still matches the text. It is
	// empty unless the trigger is wholly as some pipeline wrote it.
	signed string
}

func (t *trigger) setText(source string) {
	t.text = normalise(source)
	if m := signature.FindStringSubmatch(source); m != nil && m[2] == checksum(t.text) {
		t.signed = m[1]
	}
}

// generated reports whether the trigger is this pipeline's and nothing more.
func (t *trigger) generated(n names) bool {
	return t.signed != "" && strings.HasPrefix(t.name, n.prefix)
}

// merged reports whether the trigger is the user's, and uses our change table.
func (t *trigger) merged(n names) bool {
	return !t.generated(n) && (strings.Contains(t.text, n.changes().Table) || slices.Contains(t.uses, n.changes().Table))
}

// logs reports whether the trigger records the operation as the layout needs.
func (t *trigger) logs(l *layout, op operation) bool {
	switch {
	case t.fires&op == 0:
		return false
	case t.generated(l.names):
		return t.signed == l.digest()
	case t.fires == op:
		return strings.Contains(t.text, normalise(l.statements(op)))
	default:
		return strings.Contains(t.text, normalise(l.mergeable(op)))
	}
}

// logsKeys reports whether the trigger is ours for the operation and at work,
// whatever layout it was made for.
func (t *trigger) logsKeys(n names, op operation) bool {
	return t.generated(n) && t.fires&op != 0 && !t.disabled
}

// logsFormerKey reports whether the trigger is the user's, and still logs the
// operation to columns that the key has outgrown.
func (t *trigger) logsFormerKey(l *layout, op operation) bool {
	outgrown := slices.ContainsFunc(l.key(), func(c loggedColumn) bool { return len(c.former) > 0 })
	return outgrown && t.merged(l.names) && t.fires&op != 0 && !t.disabled &&
		strings.Contains(t.text, normalise("insert "+l.names.changesSQL()+" (syphon_at, syphon_op,"))
}
