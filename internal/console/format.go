package console

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
)

// Format is how a console writes its lines.
type Format string

// The formats. Under JSON, every line is one object, and there are no bars.
const (
	Text Format = "text"
	JSON Format = "json"
)

// SetFormat takes effect at once, also in the loggers that were taken from Log before.
func (c *Console) SetFormat(format Format) error {
	if format != Text && format != JSON {
		return errors.New("it takes text or json")
	}
	c.json.Store(format == JSON)
	return nil
}

// Format is Text unless it has been set.
func (c *Console) Format() Format {
	if c.json.Load() {
		return JSON
	}
	return Text
}

// handler gives each record to the handler of the console's format.
type handler struct {
	console    *Console
	text, json slog.Handler
	// about starts a message about the logger's target, if it has one.
	about string
}

func (h handler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.text.Enabled(ctx, level)
}

func (h handler) WithGroup(name string) slog.Handler {
	h.text, h.json = h.text.WithGroup(name), h.json.WithGroup(name)
	return h
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, a := range attrs {
		if a.Key == "target" {
			h.about = "target " + a.Value.String() + ": "
		}
	}
	h.text, h.json = h.text.WithAttrs(attrs), h.json.WithAttrs(attrs)
	return h
}

// Handle edits a JSON record's strings before they are encoded, so that no edit can break it.
func (h handler) Handle(ctx context.Context, r slog.Record) error {
	if h.console.Format() == Text {
		return h.text.Handle(ctx, r)
	}
	edited := slog.NewRecord(r.Time, r.Level, h.edit(r.Message), r.PC)
	for a := range r.Attrs {
		if a = spell(nil, a); a.Value.Kind() == slog.KindString {
			a.Value = slog.StringValue(h.edit(a.Value.String()))
		}
		edited.AddAttrs(a)
	}
	return h.json.Handle(ctx, edited)
}

func (h handler) edit(text string) string {
	return strings.TrimPrefix(h.console.edit(h.about+text), h.about)
}

// spell gives names, errors and durations as the text format does. JSON would have a name's
// fields, a count of nanoseconds, and whatever a String method is there to hide.
func spell(_ []string, a slog.Attr) slog.Attr {
	if a.Value = a.Value.Resolve(); a.Value.Kind() == slog.KindTime {
		return a
	}
	switch a.Value.Any().(type) {
	case slog.Level:
	case error, fmt.Stringer:
		a.Value = slog.StringValue(a.Value.String())
	}
	return a
}
