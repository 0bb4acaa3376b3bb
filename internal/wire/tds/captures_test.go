package tds

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// readCapture reads a file of bytes and facts that come from real servers.
func readCapture(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("../../../../shared/captures/tds", name))
	if errors.Is(err, os.ErrNotExist) {
		missing(t, "capture "+name)
	}
	check(t, err)
	return data
}

func TestCaptures(t *testing.T) {
	var expected map[string]struct {
		TDS      string
		Complete bool
		Tokens   []struct {
			ROWFMT2 []struct {
				Label, Type      string
				Status, Usertype int
			}
			ROW []int
		}
	}
	check(t, json.Unmarshal(readCapture(t, "expected.json"), &expected))
	if len(expected) == 0 {
		t.Fatal("no captures are listed")
	}
	for name, want := range expected {
		t.Run(name, func(t *testing.T) {
			packets := must(hex.DecodeString(strings.Join(strings.Fields(string(readCapture(t, name))), "")))
			res := replay(packets, 0)
			got, err := render(res, charset.UTF8)
			switch {
			case want.TDS != "5.0":
				wantErrorText(t, err, "at byte 0 of the message: unknown token 0xA0")
				return
			case want.Complete:
				check(t, err)
			case !errors.Is(err, io.ErrUnexpectedEOF):
				t.Fatalf("error = %v, want truncation", err)
			}
			for _, token := range want.Tokens {
				for i, w := range token.ROWFMT2 {
					c := res.Columns()[i]
					if c.Name != w.Label || c.UserType != w.Usertype || fmt.Sprintf("%#x", c.Wire) != w.Type || c.Nullable != (w.Status&0x20 != 0) {
						t.Errorf("column = %+v, want %+v", c, w)
					}
				}
				if token.ROW != nil && got != strconv.Itoa(token.ROW[0]) {
					t.Errorf("rows = %q, want %v", got, token.ROW)
				}
			}
		})
	}
}

func TestEncodingsFromOtherSuites(t *testing.T) {
	var suite struct {
		Encodings []struct{ Type, Value, Encoded string }
	}
	check(t, json.Unmarshal(readCapture(t, "suite-values.json"), &suite))
	if len(suite.Encodings) == 0 {
		t.Fatal("no encodings are listed")
	}
	specs := map[string]ColumnSpec{
		"numeric(18,0)": {Type: Numeric, Precision: 18}, "numeric(38,0)": {Type: Numeric, Precision: 38},
		"date": {Type: Date}, "time": {Type: Time}, "bigtime": {Type: BigTime}, "bigdatetime": {Type: BigDateTime},
	}
	for _, e := range suite.Encodings {
		spec := specs[e.Type]
		spec.Nullable = true
		col := spec.Column(ClientCapabilities())
		var raw []byte
		if spec.Type == Numeric {
			raw = must(hex.DecodeString(e.Encoded))
		} else {
			raw = appendLittleEndian(nil, must(strconv.ParseUint(e.Encoded, 0, 64)), col.Length)
		}
		if got := appendText(nil, spec, &col, e.Value)[1:]; string(got) != string(raw) {
			t.Errorf("%s %s encodes as %x, want %x", e.Type, e.Value, got, raw)
		}
		want := e.Value
		if spec.Type == Time { // FreeTDS rounds the tick that ASE truncates
			want = strings.Replace(want, ".337", ".336", 1)
		}
		if got := must(col.Text(raw, nil)); got != want {
			t.Errorf("%s %x decodes as %s, want %s", e.Type, raw, got, want)
		}
	}
}
