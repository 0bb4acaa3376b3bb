package logscan

import "testing"

// These are the records that a crash can leave.
func TestStand_Confirm(t *testing.T) {
	const clock = 1_000_000
	left := spot{Page: 7, Since: clock}
	moving := stand{spot: left, Next: 9, NextOrdinal: 50, Epoch: 1, Ordinal: 20}
	at := func(page uint32, since int64) sighting { return sighting{spot: spot{page, since}, set: true} }
	for name, c := range map[string]struct {
		record stand
		point  sighting
		want   stand
	}{
		"no record":              {stand{}, at(0, 0), stand{}},
		"set":                    {stand{Setting: clock - 5}, at(7, clock), stand{spot: left}},
		"set before we meant to": {stand{Setting: clock + 5000}, at(7, clock), stand{}},
		"set long after":         {stand{Setting: clock - 2*settingTime}, at(7, clock), stand{}},
		"not moved yet":          {moving, at(7, clock), moving},
		"moved":                  {moving, at(9, clock+1), stand{spot: spot{9, clock + 1}, Epoch: 1, Ordinal: 50}},
		"moved elsewhere":        {moving, at(8, clock+1), stand{}},
		"set again on its page":  {moving, at(7, clock+1), stand{}},
		"released":               {moving, sighting{spot: left}, stand{}},
		"an agent's":             {moving, sighting{spot: left, set: true, agent: true}, stand{}},
	} {
		got, ours := standOf(c.record.text()).confirm(c.point)
		if ours != (c.want != stand{}) || ours && got != c.want {
			t.Errorf("%s: got %+v, %t; want %+v", name, got, ours, c.want)
		}
	}
}
