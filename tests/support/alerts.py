"""The alert rules that the packages ship."""
import yaml

from harness import ROOT, TOOLS

PROMTOOL = TOOLS / "prometheus/promtool"
FILE = ROOT / "packaging/alerts.yaml"
RULES = yaml.safe_load(FILE.read_text())["groups"][0]["rules"]
