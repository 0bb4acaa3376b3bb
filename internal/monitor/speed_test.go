package monitor

import "testing"

// The cost to the drain of a batch of the default size.
func BenchmarkTally(b *testing.B) {
	batch := inserts(20000)
	for name, table := range map[string]string{"unwatched": "dbo.other", "watched": "dbo.t"} {
		b.Run(name, func(b *testing.B) {
			m := New("test")
			b.ReportAllocs()
			for b.Loop() {
				m.Tail(table)
				deliver(m, "t", batch)
			}
		})
	}
}
