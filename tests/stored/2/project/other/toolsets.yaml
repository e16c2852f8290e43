default: [all]
