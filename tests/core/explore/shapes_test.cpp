#include "explore/shapes.h"

#include <gmock/gmock.h>

#include "explore/shapes/formats.h"
#include "support/file.h"
#include "testing/scratch_folder.h"

namespace tilewright::explore {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// The rows as CSV, or "LINE: message".
std::string read(std::string_view text) {
  const Result<ShapeList> list = parse_shape_list(text);
  if (!list) return std::to_string(list.error().diagnostics[0].span.line) + ": " + list.error().message();
  const std::string csv = write_shape_list(*list);
  return csv.substr(csv.find('\n') + 1);
}

std::string utf16(std::string_view ascii) {
  std::string bytes = "\xff\xfe";
  for (const char c : ascii) bytes += {c, '\0'};
  return bytes;
}

TEST(Shapes, ReadsTheSamples) {
  EXPECT_EQ(read_shape_list("samples/shapes/suite.csv")->rows.size(), 28);
  const ShapeList model = read_shape_list("samples/shapes/llama3-8b.csv").value();
  EXPECT_THAT(model.variables(), ElementsAre("tokens"));
  EXPECT_THAT(write_shape_list(model), HasSubstr("\nqkv_proj,1,tokens,6144,4096,bf16,nt,32\n"));
}

TEST(Shapes, ASpreadsheetsListReadsLikeACleanOne) {
  for (const std::string& text : std::vector<std::string>{
           "name,m,n,k,dtype\nup,16,4096,512,f16",
           "\xef\xbb\xbfName;M;N;K;DType\r\nup;16;4096;512;FP16\r\n;;;;\r\n",
           "Layers of the model\r\rk\tn\tm\tdtype\tname\r\r512\t4,096\t16\thalf\tup\r",
           "sep=,\n\"name\", \"m\", n, k, dtype,\n\"up\", \"16.0\", \"4,096\", 5.12e2, torch.float16,\n",
           "# m,n,k of each\nname,m,n,k,dtype,note\n# old,1,1,1\nup,16,4\u00a0096,512,f16,\"two\nlines\"\n",
           utf16("name\tm\tn\tk\tdtype\r\nup\t16\t4096\t512\tf16\r\n")}) {
    EXPECT_EQ(read(text), "up,1,16,4096,512,f16,,1\n") << text;
  }
}

TEST(Shapes, RefusesWhatIsAmbiguousWithItsRow) {
  EXPECT_THAT(read("m;n;k\n1;1;1\n4.096;1;1"), HasSubstr("3: m is '4.096', where '.' could mark thousands"));
  EXPECT_THAT(read("m;n;k\n32,000;1;1"), HasSubstr("2: m is '32,000', where ','"));
  EXPECT_THAT(read("m,n,k\n1,4,128,64"), HasSubstr("2: this row has 4 cells"));
  EXPECT_THAT(read("m,n,k,count\n1,4,096,64"), HasSubstr("a comma split"));
  EXPECT_THAT(read("m,n,k\n1,1.28E+05,64"), HasSubstr("may have rounded"));
  EXPECT_THAT(read("m,n,k\n1,,64"), HasSubstr("2: this row has no n"));
  EXPECT_THAT(read("m,n,k\nNaN,1,64"), HasSubstr("not a whole number"));
  EXPECT_THAT(read("m,n,k\n-1,1,64"), HasSubstr("not a whole number"));
  EXPECT_THAT(read("m,n,k\n1e30,1,64"), HasSubstr("over the limit"));
  EXPECT_THAT(read("m,n,k,M\n1,1,1,2"), HasSubstr("1: two columns give 'm'"));
  EXPECT_THAT(read("m,n,k,layout\n1,1,1,row"), HasSubstr("layout is 'row'"));
  EXPECT_THAT(read("name,m,n,k\n\"a,1,1,1\n"), HasSubstr("2: a quote opens"));
  EXPECT_THAT(read("name,m,n,k\na,1,1,1\nTotal,1,1,1"), HasSubstr("3: this looks like a row of totals"));
  EXPECT_THAT(read("M,N,K\n1,2,3\nM,K,N\n1,3,2"),
              HasSubstr("3: this looks like a header with other columns"));
  EXPECT_THAT(read("1,2,3\n"), HasSubstr("no row names the columns m, n and k"));
  EXPECT_THAT(read("m,n,k\n"), HasSubstr("holds no shapes"));
  EXPECT_THAT(read("PK\3\4"), HasSubstr("workbook"));
}

TEST(Shapes, WarnsOfACommentThatCouldBeARow) {
  const ShapeList list = parse_shape_list("name,m,n,k\n# layers\n#1 layer,1,2,3\nz,m,n,k\n").value();
  ASSERT_EQ(list.rows.size(), 1U);
  ASSERT_EQ(list.warnings.size(), 1U);
  EXPECT_EQ(list.warnings[0].span.line, 3);
  EXPECT_THAT(list.warnings[0].message, HasSubstr("starts with '#'"));
}

TEST(Shapes, MergesRepeatsButKeepsNamesApart) {
  EXPECT_EQ(read("name,m,n,k,count\nq,1,2,3,4\no,1,2,3,\nq,1,2,3,5\n"), "q,1,1,2,3,,,9\no,1,1,2,3,,,1\n");
}

std::string warnings_of(std::string_view text) {
  std::string all;
  const ShapeList list = parse_shape_list(text).value();
  for (const Diagnostic& warning : list.warnings) all += warning.message + "\n";
  return all;
}

TEST(Shapes, RowsThatDifferInAnUnusedColumnStayApart) {
  EXPECT_EQ(read("m,n,k,epilogue\n1,2,3,relu\n1,2,3,\n1,2,3,relu\n"), ",1,1,2,3,,,2\n,1,1,2,3,,,1\n");
}

TEST(Shapes, ReadsTheUsualNamesForTransposesAndBatches) {
  for (const char* text :
       {"m,n,k,transA,transB,batch_size\n1,2,3,T,N,4", "m,n,k,a_t,b_t,Batch Count\n1,2,3,true,false,4",
        "m,n,k,Trans A,batches\n1,2,3,CUBLAS_OP_T,4", "m,n,k,trans,b\n1,2,3,TN,4",
        "m,n,k,layout_a,layout_b,b\n1,2,3,ColumnMajor,row,4",
        "m,n,k,transa,transb,major,b\n2,1,3,N,T,col,4"}) {
    EXPECT_EQ(read(text), ",4,1,2,3,,tn,1\n") << text;
  }
  const std::string three = "m,n,k,transA,transB\n1,2,3,N,N\n1,2,3,T,N\n1,2,3,N,T\n";
  EXPECT_EQ(read(three), ",1,1,2,3,,nn,1\n,1,1,2,3,,tn,1\n,1,1,2,3,,nt,1\n");
  EXPECT_THAT(warnings_of(three), HasSubstr("row-major"));
  EXPECT_THAT(read("m,n,k,transa\n1,2,3,maybe"), HasSubstr("2: transa is 'maybe'"));
  EXPECT_THAT(read("m,n,k,transa,layout\n1,2,3,T,nt"),
              HasSubstr("2: this row's layout and its transposes disagree"));
  EXPECT_THAT(read("m,n,k,b,batch_size\n1,2,3,4,5"), HasSubstr("two columns give 'b'"));
}

TEST(Shapes, ReadsMarkdownAndDrawnTables) {
  for (const char* text :
       {"<!-- note -->\n| Layer | M | N | K |\n|:--|--:|--:|--:|\n| up | 1 | 2 | 3 |\n\n\"Prose.\n",
        "**Name** | **M** | **N** | **K**\n--- | --- | --- | ---\n`up` | 1 | 2 | 3\n",
        "+----+\n| name | m | n | k |\n+====+\n| up | 1 | 2 | 3 |\n+----+\n"}) {
    EXPECT_EQ(read(text), "up,1,1,2,3,,,1\n") << text;
  }
}

TEST(Shapes, LeavesOutARowThatCannotBeUsedWithAWarning) {
  const std::string usable = "GemmTunableOp_Half_TN,tn_2_1_3_ld_3_3_2,Default,0.1\n";
  for (const auto& [text, warning] : std::vector<std::pair<std::string, std::string>>{
           {"m,n,k,dtype,layout\n4,4,4,f64,nn\n1,2,3,f16,nt\n", "dtype is 'f64'"},
           {"GemmTunableOp_c10::complex<float>_NN,nn_4_4_4_ld_4_4_4,Default,0.1\n" + usable,
            "complex<float>"},
           {usable + "GemmTunableOp_Half_TN,tn_2_*_3_ld_3_3_2,Default,0.1\n", "'*' in place of a size"}}) {
    EXPECT_EQ(read(text), ",1,1,2,3,f16,nt,1\n") << text;
    EXPECT_THAT(warnings_of(text), HasSubstr(warning));
  }
}

TEST(Shapes, CutlassF32OnTensorCoresIsTf32) {
  const auto row = [](const std::string& kernel, const std::string& unit) {
    return read("OperationKind,Operation,m,n,k,A,B,C,op_class\ngemm,cutlass_" + kernel +
                ",1,2,3,f32:row,f32:row,f32:row," + unit);
  };
  EXPECT_EQ(row("tensorop_s1688tf32gemm_128x128", "tensorop"), ",1,1,2,3,tf32,nn,1\n");
  EXPECT_EQ(row("sm90_tensorop_gemm_f32_f32", "tensorop"), ",1,1,2,3,tf32,nn,1\n");
  EXPECT_EQ(row("tensorop_s1688gemm_128x128", "tensorop"), ",1,1,2,3,f32,nn,1\n");
  EXPECT_EQ(row("simt_sgemm_128x128", "simt"), ",1,1,2,3,f32,nn,1\n");
}

TEST(Shapes, NamesStayTextAndReadBack) {
  EXPECT_EQ(csv_text("=HYPERLINK(\"x\")"), "\"'=HYPERLINK(\"\"x\"\")\"");
  for (const std::string name :
       {"=1+1", "+x", "-x", "@x", "007", "1-2", "1e5", "'=x", "'quoted'", "#3", "a,b", "e"}) {
    const std::string csv = write_shape_list({.rows = {{.name = name, .sizes = {{"1", "1", "1", "1"}}}}});
    EXPECT_THAT(csv, testing::Not(testing::ContainsRegex("\n\"?[-=+@0-9]")));
    EXPECT_EQ(parse_shape_list(csv)->rows.at(0).name, name);
  }
}

TEST(Shapes, TurnsTunableOpRowMajor) {
  const std::string text =
      "Validator,PT_VERSION,2.4\n"
      "GemmTunableOp_BFloat16_TN,tn_6144_16_4096_ld_4096_4096_6144,Default,0.02\n"
      "GemmAndBiasTunableOp_BFloat16_TN,tn_6144_16_4096_ld_4096_4096_6144\n"
      "GemmTunableOp_float_NT,nt_8_9_10,Gemm_Rocblas_1\n"
      "GemmStridedBatchedTunableOp_Half_NN,nn_64_1024_512_B_96_ld_64_512_64\n"
      "ScaledGemmTunableOp_Float8_e4m3fnuz_TN,tn_1_2_3\nGemmTunableOp_double_NN,nn_1_2_3\n";
  EXPECT_EQ(read(text), ",1,16,6144,4096,bf16,nt,2\n,1,9,8,10,f32,tn,1\n,96,1024,64,512,f16,nn,1\n");
  EXPECT_EQ(parse_shape_list(text)->warnings.size(), 2);
  EXPECT_THAT(read("Validator,A,1\nGemm?,tn_1_2_3\n" + text),
              HasSubstr("2: 'Gemm?' is no TunableOp operator"));
  EXPECT_THAT(read("GemmTunableOp_Half_TN,tn_1_2\n"), HasSubstr("1: the problem is 'tn_1_2'"));
}

std::string traced(const std::string& a, const std::string& b, const std::string& d,
                   const std::string& compute) {
  return "[2025-01-01 10:00:00][cublasLt][7][Trace][cublasLtTSTMatmul] A=0X1 Adesc=[" + a +
         "] B=0X2 Bdesc=[" + b + "] C=0X0 Ddesc=[" + d + "] computeDesc=[" + compute + "] beta=?\n";
}

const std::string kLinear =
    traced("type=R_16BF rows=4096 cols=6144 ld=4096", "type=R_16BF rows=4096 cols=16 ld=4096",
           "type=R_16BF rows=6144 cols=16 ld=6144", "computeType=COMPUTE_32F transa=OP_T");

TEST(Shapes, CountsTheTracedCallsOfALog) {
  const std::string by_rows =
      traced("type=R_32F rows=2 cols=5 order=ORDER_ROW", "type=R_32F rows=3 cols=5 order=ORDER_ROW",
             "type=R_32F rows=2 cols=3 order=ORDER_ROW batchCount=7",
             "computeType=COMPUTE_32F_FAST_TF32 transb=OP_T");
  const std::string heuristic =
      "[2025-01-01 10:00:00][cublasLt][7][Api][cublasLtMatmulAlgoGetHeuristic] Adesc=[rows=1]\n";
  EXPECT_EQ(read("loading\n" + heuristic + kLinear + "step 1\n" + by_rows + kLinear + kLinear.substr(0, 90)),
            ",1,16,6144,4096,bf16,nt,2\n,7,2,3,5,tf32,nt,1\n");
  EXPECT_THAT(read(kLinear + kLinear.substr(0, 90) + "\n"), HasSubstr("2: this call has no whole"));
  EXPECT_THAT(read(traced("rows=2 cols=5", "rows=4 cols=3", "rows=2 cols=3", "")),
              HasSubstr("sizes disagree"));
}

TEST(Shapes, ReadsFp8AndInt8FromEveryFormat) {
  EXPECT_EQ(read("m,n,k,dtype\n1,2,3,torch.float8_e4m3fn\n1,2,3,int8\n1,2,3,i32"),
            ",1,1,2,3,e4m3,,1\n,1,1,2,3,i8,,1\n");
  const std::string scaled =
      "ScaledGemmTunableOp_Float8_e4m3fn_Float8_e5m2_BFloat16_TN,tn_2_1_3_ld_3_3_2_rw_1_bias_None\n";
  EXPECT_EQ(read(scaled), ",1,1,2,3,e5m2,nt,1\n");
  EXPECT_THAT(warnings_of(scaled), testing::AllOf(HasSubstr("listed with one type"), HasSubstr("--problem")));
  for (const auto& [type, ours] :
       {std::pair<std::string, std::string>("R_8F_E4M3", "e4m3"), {"R_8I", "i8"}}) {
    EXPECT_EQ(read(traced("type=" + type + " rows=3 cols=2", "type=" + type + " rows=3 cols=1",
                          "type=R_32I rows=2 cols=1", "transa=OP_T")),
              ",1,1,2,3," + ours + ",nt,1\n");
  }
  EXPECT_EQ(read("OperationKind,m,n,k,A,B,C\ngemm,1,2,3,s8:row,s8:column,s32:row\ngemm,1,2,3,fe4m3:row,fe4m3:"
                 "column,f16:row"),
            ",1,1,2,3,i8,nt,1\n,1,1,2,3,e4m3,nt,1\n");
}

TEST(Shapes, StreamsALogWhateverItsBlocksCut) {
  const std::string call = kLinear.substr(0, kLinear.size() - 1) + "\r\n";
  std::size_t sent = 0;
  Lines lines([&](std::span<char> buffer) {
    const std::size_t count = std::min<std::size_t>(13, (100 * call.size()) - sent);
    for (std::size_t i = 0; i < count; ++i) buffer[i] = call[sent++ % call.size()];
    return count;
  });
  ASSERT_TRUE(lines.advance());
  EXPECT_LT(sent, 2 * call.size());
  EXPECT_EQ(read_cublaslt_log(lines).rows.at(0).count, 100);
  EXPECT_EQ(lines.number(), 101);
}

TEST(Shapes, ReadsTheCutlassProfilerOncePerProblem) {
  EXPECT_EQ(read("Runtime: 1 ms\nCSV "
                 "Results:\n\nProblem,Provider,OperationKind,gemm_kind,m,n,k,A,B,C,D,batch_count\n"
                 "1,CUTLASS,gemm,universal,8,16,32,f16:row,f16:column,f16:column,f16:column,1\n"
                 "1,cuBLAS,gemm,universal,8,16,32,f16:row,f16:column,f16:column,f16:column,1\n"
                 "2,CUTLASS,gemm,universal,8,16,32,bf16:column,bf16:row,void:column,bf16:row,4\n"),
            ",1,16,8,32,f16,nt,1\n,4,8,16,32,bf16,tn,1\n");
}

TEST(Shapes, ReadsCutlassHeuristics) {
  EXPECT_EQ(
      read(
          R"([{"m": 8, "n": 16, "k": 32, "batch_count": 2, "layout": "tnn", "dtype_a": "f16", "dtype_b": "f16"},
                     {"m": 8, "n": 16, "k": 32, "layout": "ttt", "dtype_a": "bf16", "dtype_b": "bf16"}])"),
      ",2,16,8,32,f16,nt,1\n,1,8,16,32,bf16,nn,1\n");
  EXPECT_THAT(read(R"([{"m": 8, "layout": "tnn"}])"),
              HasSubstr("entry 1 of the list: it has no value for 'n'"));
  EXPECT_THAT(read("[\n{\"m\": }]"), HasSubstr("2: this is not valid JSON"));
}

/// "name m n", for each problem.
std::vector<std::string> expand(std::string_view csv, const SizeOptions& options) {
  const Result<ShapeList> list = parse_shape_list(csv);
  const Result<std::vector<Shape>> shapes = expand_shapes(list ? &*list : nullptr, options);
  if (!shapes) return {shapes.error().message()};
  std::vector<std::string> texts;
  for (const Shape& shape : *shapes) {
    texts.push_back(shape.name + std::to_string(shape.overrides.sizes[Axis::M].value_or(-1)) + " " +
                    std::to_string(shape.overrides.sizes[Axis::N].value_or(-1)));
  }
  return texts;
}

TEST(Sizes, WalksValuesAndRanges) {
  EXPECT_THAT(expand("", {}), ElementsAre("-1 -1"));
  EXPECT_THAT(expand("", {"m=3..16"}), ElementsAre("4 -1", "8 -1", "16 -1"));
  EXPECT_THAT(expand("", {"m=0,5,n=128..400:128"}),
              ElementsAre("0 128", "0 256", "0 384", "5 128", "5 256", "5 384"));
  EXPECT_THAT(expand("m,n,k\nTokens,tokens,1", {"TOKENS=2"}), ElementsAre("2 2"));
  EXPECT_THAT(expand("", {"m=n=1..2"}), ElementsAre("1 1", "2 2"));
  EXPECT_THAT(expand("name,m,n,k\na,t,7,1\nb,3,7,1", {"t=1,2"}), ElementsAre("a1 7", "a2 7", "b3 7"));
}

TEST(Sizes, DrawsTheSameDistinctSamplesForASeed) {
  const std::vector<std::string> drawn = expand("", {"m=1..4096", 5, 7});
  EXPECT_EQ(drawn.size(), 5);
  EXPECT_EQ(drawn, expand("", {"m=1..4096", 5, 7}));
  EXPECT_NE(drawn, expand("", {"m=1..4096", 5, 8}));
  EXPECT_THAT(expand("", {"m=8..24:8", 9}), ElementsAre("8 -1", "16 -1", "24 -1"));
}

TEST(Sizes, RefusesWithAWayOut) {
  const auto refusal = [](std::string_view csv, const SizeOptions& options) {
    return expand(csv, options).at(0);
  };
  EXPECT_THAT(refusal("m,n,k\nt,1,1", {}), HasSubstr("--size t=16"));
  EXPECT_THAT(refusal("m,n,k\nt,1,1", {"t=1,m=4"}), HasSubstr("no 'm' to set; the sizes to set are t, b"));
  EXPECT_THAT(refusal("", {"m=1,m=2"}), HasSubstr("given twice"));
  EXPECT_THAT(refusal("", {"64"}), HasSubstr("names no size"));
  EXPECT_THAT(refusal("", {"m=9..3"}), HasSubstr("must rise"));
  EXPECT_THAT(refusal("", {"m=5..7"}), HasSubstr("5..7:1"));
  EXPECT_THAT(refusal("", {"m=1..1000:1,n=1..1000:1"}), HasSubstr("over 100,000"));
  EXPECT_THAT(refusal("", {"m=4", 3}), HasSubstr("needs a range"));
}

TEST(ProblemColumn, NamesABuiltInProblemOrAFileBesideTheList) {
  const ScratchFolder folder;
  ASSERT_TRUE(save_file(folder / "mine.tw", plain_product(DataType::F16)));
  ASSERT_TRUE(save_file(folder / "broken.tw", "tensor A[m, q] f16\n"));
  ASSERT_TRUE(
      save_file(folder / "list.csv",
                "m,n,k,Problem\n1,2,3,fp8_row\n1,2,3,mine.tw\n1,2,3,\n1,2,3,broken.tw\n1,2,3,none\n"));
  const ShapeList list = read_shape_list(folder / "list.csv").value();
  const std::vector<Shape> shapes = expand_shapes(&list, {}).value();
  ASSERT_EQ(shapes.size(), 3);
  EXPECT_EQ(shapes[0].problem_name(), "fp8_row");
  EXPECT_EQ(shapes[1].problem->text, plain_product(DataType::F16));
  EXPECT_EQ(shapes[2].problem, nullptr);
  ASSERT_EQ(list.warnings.size(), 2);
  EXPECT_THAT(list.warnings[0].message,
              testing::HasSubstr("'broken.tw': on its line 1, there is no axis 'q'"));
  EXPECT_THAT(list.warnings[1].message, testing::HasSubstr("there is no problem 'none'"));
  EXPECT_EQ(write_shape_list(parse_shape_list(write_shape_list(list)).value()), write_shape_list(list));
}

}  // namespace
}  // namespace tilewright::explore
