package pipeline

import (
	"slices"
	"testing"

	"github.com/syphon-cdc/syphon/internal/change"
)

func TestNameIndex_Candidates(t *testing.T) {
	names := []change.Name{
		{Schema: "dbo", Table: "t"}, {Schema: "ann", Table: "T"}, {Schema: "dbo", Table: "[t]"}, {Schema: "x", Table: "dbo.t"},
		{Schema: "dbo", Table: "ς"}, {Schema: "dbo", Table: "σ"}, {Schema: "dbo", Table: "other"},
	}
	index := indexNames(names)
	for text, many := range map[string]int{"t": 2, "DBO.T": 2, "[t]": 3, "[ann].[t]": 1, "Σ": 2, "*": len(names), "none": len(names)} {
		candidates := index.candidates(text)
		if len(candidates) != many || !slices.Equal(matchNames(text, candidates), matchNames(text, names)) {
			t.Errorf("%s: got %v", text, candidates)
		}
	}
}
