package main

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func init() { commands = append(commands, manCommand) }

func manCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "man",
		Short:  "Print the manual page",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), manPage(cmd.Root()))
			return err
		},
	}
}

const manEnd = `.SH ENVIRONMENT
Each setting has a variable, such as PLUMLINE_SOURCE, PLUMLINE_TARGET and PLUMLINE_SOURCE_PASSWORD.
A flag beats the environment, which beats the file.
.SH EXIT STATUS
0 for done, 1 for failed or a problem found, and 2 for wrong usage or settings.
.SH FILES
.TP
.I /etc/plumline/NAME.yaml
The settings of the service plumline@NAME.
.TP
.I /usr/share/plumline
Example settings, their JSON schema, alert rules and a dashboard.
.TP
.I /usr/share/doc/plumline/docs
The manual.
`

// manPage is made from the help of the commands, so that the two cannot disagree.
func manPage(root *cobra.Command) string {
	var page strings.Builder
	fmt.Fprintf(&page, ".TH PLUMLINE 1 \"\" Plumline\n.SH NAME\nplumline \\- %s\n", roff(root.Short))
	fmt.Fprintf(&page, ".SH SYNOPSIS\n.nf\n%s\n.fi\n.SH OPTIONS\n", roff(root.Example))
	manFlags(&page, root.PersistentFlags())
	page.WriteString(".SH COMMANDS\n")
	for _, cmd := range root.Commands() {
		if !cmd.IsAvailableCommand() {
			continue
		}
		text := cmd.Long
		if text == "" {
			text = cmd.Short + "."
		}
		fmt.Fprintf(&page, ".SS \"plumline %s\"\n%s\n", roff(cmd.Use), roff(text))
		if cmd.Example != "" {
			fmt.Fprintf(&page, ".PP\n.nf\n%s\n.fi\n", roff(cmd.Example))
		}
		manFlags(&page, cmd.Flags())
	}
	return page.String() + manEnd
}

func manFlags(page io.Writer, flags *pflag.FlagSet) {
	flags.VisitAll(func(f *pflag.Flag) {
		argument, usage := pflag.UnquoteUsage(f)
		name := "--" + f.Name
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		fmt.Fprintf(page, ".TP\n\\fB%s\\fR \\fI%s\\fR\n%s\n", roff(name), roff(argument), roff(usage))
	})
}

// roffRequest matches the start of a line that roff would take for an instruction.
var roffRequest = regexp.MustCompile(`(?m)^[.']`)

func roff(text string) string {
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "`", `\(ga`).Replace(strings.TrimRight(text, "\n"))
	return roffRequest.ReplaceAllString(text, `\&$0`)
}
