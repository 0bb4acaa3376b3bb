package pipeline

import "github.com/syphon-cdc/syphon/internal/change"

// excepted returns those of the tables that `except` keeps from the file's patterns. An entry
// that matches nothing is no fault, since its table may be gone or yet to come.
func (p *Pipeline) excepted(tables []change.Name) map[change.Name]bool {
	if len(p.Config.Except) == 0 {
		return nil
	}
	out, index := map[change.Name]bool{}, indexNames(tables)
	for _, text := range p.Config.Except {
		for _, name := range matchNames(text, index.candidates(text)) {
			out[name] = true
		}
	}
	return out
}
