from conforming import InFull


class TestTransformers(InFull):
    runtime = "transformers"


class TestCTranslate2(InFull):
    runtime = "ctranslate2"
