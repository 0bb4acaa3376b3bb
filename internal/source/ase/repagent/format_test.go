package repagent

import (
	"bytes"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/pipeline"
	"github.com/syphon-cdc/syphon/internal/wire/ltl"
)

// These are stored, and every later version must read them.
var (
	storedPosition = "ltl1 EPOCH MARK 0000000000001516000100070007 01" + strings.Repeat("00", 31) + " 42"
	storedHeader   = "03" + "01" + strings.Repeat("00", 31) + "000000000000002a" + "0000000000000007" + "0000000000000009" + "027361" + "3030"
	storedRecord   = "u\x05dbo\x00t\x06~$\"a=1~$\"a=2"
)

func TestStoredFormats(t *testing.T) {
	p, err := parsePosition(pipeline.Position(storedPosition))
	if err != nil || p.epoch != "EPOCH" || p.marking != "MARK" || p.beat != 42 || p.resume != (ltl.OQID{1}) || string(p.encode()) != storedPosition {
		t.Errorf("%+v, %v", p, err)
	}
	h := header{flags: flagDDL | flagBeat, resume: ltl.OQID{1}, beat: 42, time: 7, received: 9, user: []byte("sa"), id: []byte("00")}
	if got := hex.EncodeToString(h.append(nil)); got != storedHeader {
		t.Error(got)
	}
	var r record
	if err := r.parse([]byte(storedRecord)); err != nil || r.op != opUpdate || string(r.table) != "dbo\x00t" || string(r.before) != `~$"a=1` || string(r.after) != `~$"a=2` {
		t.Errorf("%q, %v", r, err)
	}
	if _, err := parsePosition(pipeline.Position("ltl2" + storedPosition[4:])); err == nil {
		t.Error("a later format was read")
	}
}

func FuzzFormats(f *testing.F) {
	h, _ := hex.DecodeString(storedHeader)
	for _, seed := range []string{storedPosition, storedRecord, string(h)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if p, err := parsePosition(pipeline.Position(data)); err == nil {
			if again, err := parsePosition(p.encode()); err != nil || again != p {
				t.Errorf("%+v became %+v, %v", p, again, err)
			}
		}
		var h, h2 header
		if h.parse(data) == nil && (h2.parse(h.append(nil)) != nil || !bytes.Equal(h.append(nil), h2.append(nil))) {
			t.Errorf("%+v became %+v", h, h2)
		}
		var r, r2 record
		if r.parse(data) == nil && (r2.parse(r.append(nil)) != nil || !bytes.Equal(r.append(nil), r2.append(nil))) {
			t.Errorf("%q became %q", r, r2)
		}
	})
}
