package dbcclog_test

import (
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/wire/dbcclog"
)

// BenchmarkParser reads a record with a row of 100 bytes, a line to a message.
func BenchmarkParser(b *testing.B) {
	text := insert([]byte(strings.Repeat("0123456789", 10)))
	lines, p := strings.Split(text, "\n"), dbcclog.NewParser(func(*dbcclog.Record) {})
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		for _, line := range lines {
			p.Feed(line)
		}
	}
	if err := p.Close(); err != nil {
		b.Fatal(err)
	}
}
