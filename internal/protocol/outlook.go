package protocol

import "gitonly.dev/gitonly/internal/gitops"

// outlookRoom is how many characters each of an Outlook's lists may take in a Reply.
const outlookRoom = 600

// Outlook is the part of a WindowPlan that names what will have to wait.
type Outlook struct {
	Notices []string `json:"notices,omitempty"`
	// Stalled are the apps that depend on the paused one. MoreStalled counts those that there was no room for.
	Stalled     []string `json:"stalled,omitempty"`
	MoreStalled int      `json:"moreStalled,omitempty"`
}

// OutlookOf keeps as much as there is room for.
func OutlookOf(foreseen gitops.Outlook) Outlook {
	var stalled []string
	for _, owner := range foreseen.Stalled {
		stalled = append(stalled, owner.String())
	}
	outlook := Outlook{Notices: fitting(foreseen.Notices), Stalled: fitting(stalled)}
	outlook.MoreStalled = len(stalled) - len(outlook.Stalled)
	if len(outlook.Notices) < len(foreseen.Notices) {
		outlook.Notices = append(outlook.Notices, "It may have to wait for more than is named here.")
	}
	return outlook
}

func fitting(lines []string) []string {
	room := outlookRoom
	for i, line := range lines {
		if room -= len(line); room < 0 {
			return lines[:i:i]
		}
	}
	return lines
}
