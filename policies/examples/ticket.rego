# Every window names a ticket.
package gitonly.custom

deny contains "the reason must name a ticket, such as INC-1234" if {
	input.window.action in {"open", "extend"}
	not regex.match(`\b[A-Z]+-[0-9]+\b`, input.window.reason)
}
