from crossvet.conformance import Conformance


class TestTransformers(Conformance):
    runtime = "transformers"


class TestCTranslate2(Conformance):
    runtime = "ctranslate2"
