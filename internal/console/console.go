// Package console shows a pipeline to a person: log lines, and the progress of
// copies as bars on a terminal or as lines elsewhere.
package console

import (
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/vbauerster/mpb/v8"
	"golang.org/x/term"
)

// Console owns one output stream.
type Console struct {
	Log *slog.Logger

	out      io.Writer
	terminal bool
	edit     func(string) string

	mu sync.Mutex
	// bars exists only while some are shown, so that an idle pipeline draws nothing.
	bars  *mpb.Progress
	shown int
}

// New writes to out. edit, if not nil, rewrites each log line.
func New(out io.Writer, edit func(string) string) *Console {
	c := &Console{out: out, edit: edit, terminal: IsTerminal(out) && os.Getenv("TERM") != "dumb"}
	c.Log = slog.New(slog.NewTextHandler(c, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey && c.terminal {
			return slog.String(a.Key, a.Value.Time().Format(time.TimeOnly))
		}
		return a
	}}))
	return c
}

// IsTerminal reports whether a person is watching w.
func IsTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// Write prints whole lines, above any bars.
func (c *Console) Write(line []byte) (int, error) {
	text := string(line)
	if c.edit != nil {
		text = c.edit(text)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	out := c.out
	if c.bars != nil {
		out = c.bars
	}
	_, err := io.WriteString(out, text)
	return len(line), err
}

// OneLine keeps text from a database, such as a name or a server's message,
// from breaking a line or driving the terminal.
func OneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, strings.ReplaceAll(text, "\n", "; "))
}
