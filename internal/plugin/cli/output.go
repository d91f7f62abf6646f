package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/printers"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
)

// resultOutput is kubectl's -o, for results that are not API objects.
type resultOutput struct {
	format    string
	templates *genericclioptions.KubeTemplatePrintFlags
	printer   printers.ResourcePrinter
}

func (o *resultOutput) addFlags(cmd *cobra.Command) {
	o.templates = genericclioptions.NewKubeTemplatePrintFlags()
	o.templates.AddFlags(cmd)
	cmd.Flags().StringVarP(&o.format, "output", "o", "", "One of: "+strings.Join(o.formats(), ", "))
	completeFlag(cmd, "output", oneOf(o.formats()...))
}

func (o *resultOutput) formats() []string {
	return append([]string{"json", "yaml", "name"}, o.templates.AllowedFormats()...)
}

// check runs before anything is written to the cluster, so that a typing error in -o costs nothing.
func (o *resultOutput) check() (err error) {
	if o.format == "" && *o.templates.TemplateArgument != "" {
		o.format = "go-template"
	}
	switch strings.ToLower(o.format) {
	case "", "name":
	case "json":
		o.printer = &printers.JSONPrinter{}
	case "yaml":
		o.printer = &printers.YAMLPrinter{}
	default:
		if o.printer, err = o.templates.ToPrinter(o.format); genericclioptions.IsNoCompatiblePrinterError(err) {
			return fmt.Errorf("--output: %q is not one of %s", o.format, strings.Join(o.formats(), ", "))
		}
	}
	return err
}

func (o *resultOutput) print(out io.Writer, result any, about ...*windows.Window) error {
	if o.format == "" {
		return nil
	}
	if o.printer == nil {
		for _, window := range about {
			fmt.Fprintf(out, "breakglass.%s/%s\n", v1alpha1.Group, window.Name)
		}
		return nil
	}
	encoded, err := json.Marshal(result)
	if err != nil {
		return err
	}
	var object unstructured.Unstructured
	if err := utiljson.Unmarshal(encoded, &object.Object); err != nil {
		return err
	}
	return o.printer.PrintObj(&object, out)
}
