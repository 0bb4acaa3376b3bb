package ltl

import (
	"encoding/hex"
	"strings"
	"testing"
)

func TestHex(t *testing.T) {
	for i := range 64 {
		for c := range 256 {
			digits := [64]byte([]byte(strings.Repeat("09afAF3c", 8)))
			digits[i] = byte(c)
			var got, want OQID
			valid := len(digits)
			if _, err := hex.Decode(want[:], digits[:]); err != nil {
				valid = i
			} else if got.setHex(&digits); got != want {
				t.Fatalf("%s reads as %s", digits, got)
			}
			if n := countHex(digits[:]); n != valid {
				t.Fatalf("%q has %d digits", digits, n)
			}
		}
	}
}
