// Package console shows a pipeline to a person or a log collector: log lines, as text
// or JSON, and the progress of copies as bars on a terminal or as lines elsewhere.
package console

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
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
	json     atomic.Bool

	mu sync.Mutex
	// bars exists only while some are shown, so that an idle pipeline draws nothing.
	bars  *mpb.Progress
	shown int
}

// New writes text to out. edit, if not nil, rewrites each log line.
func New(out io.Writer, edit func(string) string) *Console {
	c := &Console{out: out, edit: edit, terminal: IsTerminal(out) && os.Getenv("TERM") != "dumb"}
	if edit == nil {
		c.edit = func(text string) string { return text }
	}
	text := slog.NewTextHandler(c, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey && c.terminal {
			return slog.String(a.Key, a.Value.Time().Format(time.TimeOnly))
		}
		return a
	}})
	c.Log = slog.New(handler{console: c, text: text, json: slog.NewJSONHandler(out, &slog.HandlerOptions{ReplaceAttr: spell})})
	return c
}

// IsTerminal reports whether a person is watching w.
func IsTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// Write prints whole lines, above any bars. Under JSON, each becomes a record.
func (c *Console) Write(lines []byte) (int, error) {
	if c.Format() == JSON {
		for line := range strings.Lines(string(lines)) {
			if line = strings.TrimSpace(line); line != "" {
				c.Log.Info(line)
			}
		}
		return len(lines), nil
	}
	text := c.edit(string(lines))
	c.mu.Lock()
	defer c.mu.Unlock()
	out := c.out
	if c.bars != nil {
		out = c.bars
	}
	_, err := io.WriteString(out, text)
	return len(lines), err
}

// Fail prints why the program is about to exit with that code.
func (c *Console) Fail(message string, code int) {
	if c.Format() == JSON {
		c.Log.Error(OneLine(message), "exit_code", code)
		return
	}
	_, _ = fmt.Fprintln(c, "syphon:", OneLine(message))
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
