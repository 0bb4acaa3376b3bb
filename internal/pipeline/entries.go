package pipeline

import "context"

// Entries gives, for each table as owner.name, the index of the file's entry that chooses it.
func (p *Pipeline) Entries(ctx context.Context) (map[string]int, error) {
	_, all, err := p.readState(ctx)
	if err != nil {
		return nil, err
	}
	selected, err := p.selectObjects(ctx, all.started())
	entries := make(map[string]int, len(selected))
	for i := range p.Config.Tables {
		for _, s := range selected {
			if s.entry == &p.Config.Tables[i] {
				entries[s.Name.String()] = i
			}
		}
	}
	return entries, err
}
