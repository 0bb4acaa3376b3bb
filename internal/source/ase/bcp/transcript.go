package bcp

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/syphon-cdc/syphon/internal/config"
	"github.com/syphon-cdc/syphon/internal/source/ase"
	"github.com/syphon-cdc/syphon/internal/wire/tds"
)

// Bounds on what is kept of a program's output.
const (
	maxLine    = 2048
	maxLines   = 200
	maxExcerpt = 500
)

// transcript keeps what a program prints, without its lines of progress.
type transcript struct {
	partial []byte
	lines   []string
	// overflowed is set once a line has been lost, which may have told of a fault.
	overflowed bool
}

var progress = regexp.MustCompile(`^(Password: *)?(Starting copy\.*|\d+ rows successfully bulk-copied to host-file.*|Total rows copied to host-file.*)?$`)

func (t *transcript) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		t.partial = append(t.partial, piece[:min(len(piece), maxLine-len(t.partial))]...)
		if piece[len(piece)-1] == '\n' {
			t.endLine()
		}
	}
	return len(p), nil
}

func (t *transcript) endLine() {
	switch line := strings.TrimSpace(string(t.partial)); {
	case progress.MatchString(line):
	case len(t.lines) == maxLines:
		t.overflowed = true
	default:
		t.lines = append(t.lines, line)
	}
	t.partial = t.partial[:0]
}

// report is what a transcript comes to.
type report struct {
	// rows is the program's own count, or -1.
	rows int64
	// refusal is the server's first error.
	refusal *tds.Error
	// lost is set for a fault of the connection, and troubled for any.
	lost, troubled bool
	excerpt        string
}

var (
	countLine   = regexp.MustCompile(`^(\d{1,18}) rows? copied\.$`)
	messageLine = regexp.MustCompile(`\bMsg (\d{1,9}), Level (\d{1,3})`)
	originLine  = regexp.MustCompile(`^Server '`)
	faultLine   = regexp.MustCompile(`(?i)^(CT|CS|BLK)LIB Message|\bfailed\b|\brows? (were )?(not copied|skipped)`)
	// SAP's client names the layer that failed, and FreeTDS gives a number.
	networkLine   = regexp.MustCompile(`(?i)network packet layer|Net-Lib`)
	networkFaults = []int{20002, 20003, 20004, 20006, 20009, 20017, 20047}
)

// firstClientMessage is where the numbers of FreeTDS's own messages start.
const firstClientMessage = 20000

func (t *transcript) report(password config.Secret) report {
	const information = 10 // the highest level that is no error
	t.endLine()
	// A program whose input is no terminal might echo it.
	show := func(text string) string {
		if password != "" {
			text = strings.ReplaceAll(text, password.Reveal(), password.String())
		}
		return strings.ToValidUTF8(text[:min(len(text), maxExcerpt)], "?")
	}
	r := report{rows: -1, troubled: t.overflowed, excerpt: show(strings.Join(t.lines, " "))}
	for i, line := range t.lines {
		r.troubled, r.lost = r.troubled || faultLine.MatchString(line), r.lost || networkLine.MatchString(line)
		if m := countLine.FindStringSubmatch(line); m != nil {
			r.rows, _ = strconv.ParseInt(m[1], 10, 64) // the patterns admit only numbers that fit
		}
		m := messageLine.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		number, _ := strconv.Atoi(m[1])
		level, _ := strconv.Atoi(m[2])
		switch {
		case number >= firstClientMessage:
			r.troubled, r.lost = true, r.lost || slices.Contains(networkFaults, number)
		case r.refusal == nil && (level > information || number == ase.ErrLockTableWait):
			r.troubled, r.refusal = true, &tds.Error{Number: number, Severity: level}
			if rest := slices.IndexFunc(t.lines[i+1:], func(l string) bool { return !originLine.MatchString(l) }); rest >= 0 {
				r.refusal.Message = show(t.lines[i+1+rest])
			}
		}
	}
	return r
}
