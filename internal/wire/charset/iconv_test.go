package charset

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"slices"
	"testing"
	"unicode"
	"unicode/utf8"
)

// iconvPeers gives glibc's name for a character set, where it is not ASE's, and
// the ranges of codes on which vendors and editions of the standard disagree.
var iconvPeers = map[string]struct {
	name     string
	disputed [][2]uint32
}{
	"iso_1":  {name: "ISO-8859-1"},
	"iso15":  {name: "ISO-8859-15"},
	"roman8": {name: "HP-ROMAN8"},
	"sjis":   {name: "CP932"},
	"cp1255": {"CP1255", [][2]uint32{{0xCA, 0xCA}}},
	"eucjis": {"EUC-JP-MS", [][2]uint32{{0x8FA2C3, 0x8FA2C3}, {0x8FF3F3, 0x8FF4FE}}},
	"eucksc": {"EUC-KR", [][2]uint32{{0xA2E8, 0xA2E8}}},
	"big5":   {"BIG5", [][2]uint32{{0xA3C0, 0xA3E0}, {0xF9FE, 0xF9FE}}},
	"cp936":  {"CP936", [][2]uint32{{0xA2E3, 0xA2E3}, {0xA3A0, 0xA3A0}, {0xA8BF, 0xA8BF}, {0xA989, 0xA995}, {0xFE50, 0xFEA0}}},
	"gb18030": {"GB18030", [][2]uint32{
		{0xA3A0, 0xA3A0}, {0xA6D9, 0xA6F3}, {0xA8BC, 0xA8BC}, {0xFE51, 0xFEA0},
		{0x8135F437, 0x8135F437}, {0x82359037, 0x82359134}, {0x84318236, 0x84318335},
	}},
}

// iconv returns the program's reading of each sequence: empty if it has none.
func iconv(t *testing.T, name string, seqs [][]byte) [][]byte {
	// With -c, iconv drops what it cannot read. The spaces let it find its
	// footing again before the next line.
	const gap = "   "
	cmd := exec.CommandContext(t.Context(), "iconv", "-c", "-f", name, "-t", "UTF-8")
	cmd.Stdin = bytes.NewReader(append(bytes.Join(seqs, []byte(gap+"\n")), gap...))
	out, err := cmd.Output()
	lines := bytes.Split(out, []byte("\n"))
	if len(lines) != len(seqs) {
		t.Fatalf("iconv gave %d lines for %d: %v", len(lines), len(seqs), err)
	}
	for i, line := range lines {
		lines[i] = bytes.TrimRight(line, " ")
	}
	return lines
}

// TestAgainstIconv compares every character of every set with glibc's reading.
func TestAgainstIconv(t *testing.T) {
	if out, _ := exec.Command("iconv", "--version").Output(); !bytes.Contains(bytes.ToLower(out), []byte("libc")) {
		if os.Getenv("CI") == "true" {
			t.Fatal("glibc's iconv is missing")
		}
		t.Skip("glibc's iconv is missing")
	}
	for _, c := range charsets[1:] {
		t.Run(c.name, func(t *testing.T) {
			peer := iconvPeers[c.name]
			forms := []form{{{0x80, 0xFF}}}
			if m, ok := c.codec.(*multiByte); ok {
				forms = m.forms
			}
			var seqs [][]byte
			for _, f := range forms {
				f.each(nil, func(seq []byte) {
					code := codeOf(seq)
					if !slices.ContainsFunc(peer.disputed, func(d [2]uint32) bool { return d[0] <= code && code <= d[1] }) {
						seqs = append(seqs, bytes.Clone(seq))
					}
				})
			}
			for i, want := range iconv(t, cmp.Or(peer.name, c.name), seqs) {
				got, err := c.AppendDecode(nil, seqs[i])
				if err == nil && !bytes.Equal(got, want) || err != nil && isStandardCharacter(want, len(seqs[i])) {
					t.Errorf("%x = %+q, %v; iconv reads %+q", seqs[i], got, err, want)
				}
			}
		})
	}
}

// isStandardCharacter tells a character that we must know from one for private
// use, and from what iconv makes of the last byte of a sequence that it dropped.
func isStandardCharacter(text []byte, width int) bool {
	r, n := utf8.DecodeRune(text)
	leftover := width > 1 && (r <= 0x80 || r >= 0xFF61 && r <= 0xFF9F)
	return n > 0 && n == len(text) && !leftover && !unicode.Is(unicode.Co, r)
}
