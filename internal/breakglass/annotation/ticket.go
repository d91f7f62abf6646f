package annotation

import (
	"fmt"
	"strings"

	"gitonly.dev/gitonly/internal/text/credential"
)

const longestTicket = 256

// CleanTicket is a ticket as it goes on record. A pasted link may hold a token.
func CleanTicket(ticket string) string { return credential.Redact(strings.TrimSpace(ticket)) }

// CheckTicket accepts any text of a sensible length, and none.
func CheckTicket(ticket string) error {
	if len(ticket) > longestTicket {
		return fmt.Errorf("the ticket is longer than %d bytes", longestTicket)
	}
	return nil
}

// inheritsTicket is true of an opening that gives a new reason, and leaves an earlier window's ticket on the object.
func (w Write) inheritsTicket() bool {
	return !w.Stamped && w.Old.By != "" && w.Old.Ticket != "" && w.New.Ticket == w.Old.Ticket && w.New.Reason != w.Old.Reason
}
