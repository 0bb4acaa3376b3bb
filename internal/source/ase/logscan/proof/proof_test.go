package proof

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
)

const build = "Adaptive Server Enterprise/16.0 SP04 PL03/EBF 30399 SMP/P/x86_64"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFolder_KeepsOneProofForEachBuildAndPageSize(t *testing.T) {
	ctx, store := t.Context(), Folder(t.TempDir())
	load := func(build string, pageSize int) *Proof {
		t.Helper()
		p, err := store.Load(ctx, build, pageSize)
		must(t, err)
		return p
	}
	must(t, store.Withdraw(ctx, build, 2048))
	want := Proof{Build: build, PageSize: 2048, At: time.Unix(1e9, 0).UTC(), Schemes: []string{AllPages, DataRows}, Advance: ByPageID}
	must(t, store.Save(ctx, &want))
	want.Schemes = want.Schemes[:1]
	must(t, store.Save(ctx, &want))
	want.Format = Format
	if got := load(build, 2048); !reflect.DeepEqual(got, &want) {
		t.Errorf("loaded %+v, want %+v", got, want)
	}
	if load(build, 4096) != nil || load(build+"1", 2048) != nil {
		t.Error("the proof holds for another build or page size")
	}
	must(t, store.Withdraw(ctx, build, 2048))
	if load(build, 2048) != nil {
		t.Error("the proof outlived its withdrawal")
	}
	must(t, store.Save(ctx, &Proof{Build: "caf\xe9", PageSize: 2048}))
	if load("caf\xe9", 2048) == nil {
		t.Error("a build that is not UTF-8 has no proof")
	}
}

func TestFolder_RefusesWhatItCannotTrust(t *testing.T) {
	store := Folder(t.TempDir())
	must(t, store.Save(t.Context(), &Proof{Build: build, PageSize: 2048}))
	for data, want := range map[string]string{
		`{"format": 1, "bu`:                              "damaged",
		`{"format": 2, "schemes": {}}`:                   "format 2",
		`{"format": 1, "build": "x", "page_size": 2048}`: "another build",
	} {
		must(t, os.WriteFile(store.(folder).path(build, 2048), []byte(data), 0o600))
		if _, err := store.Load(t.Context(), build, 2048); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", data, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	data, err := Encode(&Proof{Build: build, PageSize: 2048, Schemes: []string{AllPages}})
	must(f, err)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		if p, err := Decode(data, build, 2048); err == nil && (p.Build != build || p.Format != Format) {
			t.Errorf("accepted %+v", p)
		}
	})
}
