package tui

import (
	"slices"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
)

func (s *screen) press(key tea.KeyPressMsg) tea.Cmd {
	switch name := key.String(); {
	case name == "ctrl+c" || name == "q" && !s.typing:
		return tea.Quit
	case name == "ctrl+z":
		return tea.Suspend
	case s.whole == nil:
	case s.typing:
		s.typeFilter(key)
	default:
		return s.command(name)
	}
	return nil
}

func (s *screen) typeFilter(key tea.KeyPressMsg) {
	switch key.String() {
	case "enter":
		s.typing = false
	case "esc":
		s.typing, s.filter = false, ""
	case "backspace":
		_, size := utf8.DecodeLastRuneInString(s.filter)
		s.filter = s.filter[:len(s.filter)-size]
	default:
		s.filter += key.Text
	}
}

func (s *screen) command(key string) tea.Cmd {
	rows := s.rows()
	steps := map[string]int{
		"up": -1, "k": -1, "down": 1, "j": 1,
		"pgup": -s.listHeight(), "pgdown": s.listHeight(), "home": -len(rows), "end": len(rows),
	}
	switch key {
	case "enter", "right", "l":
		if len(rows) > 0 && s.current().Value.proc == nil {
			s.opened, s.filter, s.ledger, s.ledgerError = append(s.opened, rows[s.cursor(rows)].item), "", nil, nil
			return s.inspect()
		}
	case "esc", "left", "h", "backspace":
		if s.filter == "" && len(s.opened) > 0 {
			s.selected, s.opened = s.current().Name, s.opened[:len(s.opened)-1]
		}
		s.filter = ""
	case "space":
		s.paused = !s.paused
	case "b":
		s.history.setBaseline()
		s.baselineTime = s.latest.dump.Time
	case "s":
		s.order = (s.order + 1) % orders
		if s.order == byChange && !s.history.hasBaseline {
			s.order++
		}
	case "/":
		s.typing = true
	default:
		if step, moves := steps[key]; moves && len(rows) > 0 {
			s.selected = rows[min(max(s.cursor(rows)+step, 0), len(rows)-1)].Name
		}
	}
	return nil
}

func (s *screen) cursor(rows []row) int {
	return max(0, slices.IndexFunc(rows, func(r row) bool { return r.Name == s.selected }))
}
