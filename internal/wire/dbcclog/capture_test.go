package dbcclog_test

import (
	"encoding/binary"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/syphon-cdc/syphon/internal/wire/asepage"
	"github.com/syphon-cdc/syphon/internal/wire/dbcclog"
)

func realListing(t *testing.T) string {
	t.Helper()
	data, err := os.ReadFile("../../../../shared/captures/ase-status/dbcc-log-apl-insert.txt")
	if os.IsNotExist(err) && os.Getenv("CI") != "true" {
		t.Skip("the capture is missing")
	} else if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestParser_RealListingDecodesToItsRow(t *testing.T) {
	records, err := parse(realListing(t))
	session, at := dbcclog.ID{Page: 256007, Row: 32}, time.Date(2010, 4, 7, 10, 21, 49, 756e6, time.UTC).UnixMicro()
	want := []dbcclog.Record{
		{Name: "BEGINXACT", At: session, Session: session, Length: 64, Login: 1, Time: at},
		{
			Name: "INSERT", At: dbcclog.ID{Page: 256007, Row: 33}, Session: session, Length: 64, Object: 608002166, Partition: 608002166,
			Page: 801, Offset: 32, Old: 0x17d3, New: 0x17e1, Row: []byte("\x01\x00\x00\x00\x00\x01\x00\x0c\x61\x02\x09\x08"),
		},
		{Name: "ENDXACT", At: dbcclog.ID{Page: 256007, Row: 34}, Session: session, Length: 32, Committed: true, Time: at},
	}
	if err != nil || !reflect.DeepEqual(records, want) {
		t.Fatalf("%+v, %v", records, err)
	}
	var row asepage.Row
	if err := asepage.NewLayout(binary.BigEndian, false, []asepage.Column{{Size: 4}, {Size: 10, Variable: true}}).Split(records[1].Row, &row); err != nil {
		t.Fatal(err)
	}
	if id, ok := asepage.Int.Decode(binary.BigEndian, row.Cells[0]); !ok || id.Int != 1 || string(row.Cells[1]) != "a" {
		t.Errorf("%x", row.Cells)
	}
}

func TestParser_RealListingMayBreakAnywhere(t *testing.T) {
	listing := realListing(t)
	want, _ := parse(listing)
	for _, separator := range []string{"", "\n"} {
		var pieces []string
		for c := range strings.SplitSeq(listing, "") {
			pieces = append(pieces, c+separator)
		}
		if got, err := parse(pieces...); err != nil || len(got) != 3 || !reflect.DeepEqual(got, want) {
			t.Errorf("with %q after each character: %+v, %v", separator, got, err)
		}
	}
}
