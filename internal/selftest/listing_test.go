package selftest

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

const scratchID, usersID, secret = 700, 800, "53454352"

// listed is a record in the form of the real listing. An object of 0 is none.
func listed(name string, row, session, object int, dump string) string {
	text := fmt.Sprintf("  %s (9,%d)  sessionid=9,%d\n  attcnt=1 rno=%[2]d op=4 padlen=0 sessionid=9,%[3]d len=64\n", name, row, session)
	if object != 0 {
		text += fmt.Sprintf("  objid=%d  ptnid=%[1]d pageno=801\n", object)
	}
	if dump != "" {
		text += "  xrow:\n10003620d3c (     0):  " + dump + "\n"
	}
	return text
}

func sift(pieces ...string) *Listing {
	s := newListingSieve()
	s.admit(scratchID)
	for _, piece := range pieces {
		_, _ = io.WriteString(s, piece)
	}
	return s.finish()
}

func TestListingSieve_KeepsOnlyTheScratchTables(t *testing.T) {
	begin, insert, end := listed("BEGINXACT", 1, 1, 0, ""), listed("INSERT", 3, 1, scratchID, "01"), listed("ENDXACT", 6, 1, 0, "")
	users := listed("INSERT", 4, 2, usersID, secret)
	for name, c := range map[string]struct{ text, want string }{
		"interleaved":           {begin + listed("BEGINXACT", 2, 2, 0, "") + insert + users + listed("ENDXACT", 5, 2, 0, "") + end, begin + insert + end},
		"read twice":            {begin + insert + "Total number of log records 2\n" + insert + end + begin + insert + end, begin + insert + end},
		"unfinished":            {begin + insert, begin + insert},
		"a system table's row":  {begin + insert + listed("INSERT", 4, 1, 3, secret) + end, begin + insert + end},
		"a shared transaction":  {begin + listed("OTHER", 2, 1, 0, secret) + insert + listed("INSERT", 4, 1, usersID, secret) + end, insert},
		"an unknown heading":    {begin + insert + strings.Replace(users, "(9,4)", "[9:4]", 1) + end, ""},
		"a row like a field":    {listed("OTHER", 4, 2, 0, secret+"  objid=700"), ""},
		"nothing that it knows": {"objid=700 " + secret + "\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			got := sift(c.text[:len(c.text)/2], c.text[len(c.text)/2:])
			if string(got.Text) != c.want || (got.Fault == nil) != (c.want != "") {
				t.Errorf("it kept, with the fault %v:\n%s", got.Fault, got.Text)
			}
		})
	}
}

func FuzzListingSieve(f *testing.F) {
	f.Add(listed("INSERT", 3, 1, scratchID, "01"), "objid=700")
	f.Fuzz(func(t *testing.T, before, characters string) {
		if strings.Contains(before, secret) {
			t.Skip()
		}
		got := sift(before, "\n", listed("INSERT", 4, 2, usersID, secret+"  "+strings.ReplaceAll(characters, "\n", ".")))
		if strings.Contains(string(got.Text), secret) {
			t.Errorf("it kept:\n%s", got.Text)
		}
	})
}
